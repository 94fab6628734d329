"""What the oracles of key generation and of encryption share."""

LOST_NOISE, STUCK_VALUES = "lost noise", "stuck values"
ATTACKED_TAPES = 2
"""On how many tapes, from each start, the attacks on lost noise are tried."""
ENOUGH_STUCK = 64
"""Of the coefficients of the secrets and the noise. It is a policy, not a bound."""
