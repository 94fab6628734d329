"""The ARM family: the Cortex-M cores, and the Cortex-A9."""

from ....targets import CoreProfile
from .architecture import Arm
from .cortex_m import CortexM


def arm_architecture(profile: CoreProfile) -> Arm:
    if "a_profile" not in profile.features:
        return CortexM(profile)
    from .cortex_a import CortexA  # It needs capstone, which is slow to import.

    return CortexA(profile)
