"""Host models, input makers, oracles and attacks. Knows no engine."""
