"""Tells whether an ELF file was built for a target's core."""

from elftools.elf.elffile import ELFFile
from elftools.elf.sections import ARMAttributesSection

from ...targets import Target
from .cores import CORES, avr_pc_bytes

_MACHINES = {"arm": "EM_ARM", "avr": "EM_AVR"}

# The values of Tag_CPU_arch.
_ARM_VERSIONS = {10: "ARMv7", 11: "ARMv6-M", 12: "ARMv6-M", 13: "ARMv7E-M"}
_ARM_RUNS = {"cortex-m0": {11, 12}, "cortex-m4": {10, 11, 12, 13}, "cortex-a9": set(range(11))}
_PROFILES = {ord(letter): f"Cortex-{letter}" for letter in "ARM"}

# GCC's AVR architectures, from the ELF header's flags.
_FIRST_XMEGA = 101
_THREE_BYTE_PC = {6, 106, 107}


def mismatch(elf: ELFFile, target: Target) -> str | None:
    """What is wrong, as the rest of a sentence about the file."""
    family = CORES[target.core].family
    if elf["e_machine"] != _MACHINES[family] or elf.elfclass != 32 or not elf.little_endian:
        built_for = elf.get_machine_arch() + ("" if elf.little_endian else " (big-endian)")
    elif elf["e_type"] != "ET_EXEC":
        return "is not a linked program. Name the linker's output."
    else:
        built_for = _other_arm(elf, target) if family == "arm" else _other_avr(elf, target)
    if built_for is None:
        return None
    return (
        f"was built for {built_for}, but the target {target.name} has the core {target.core}."
        " Choose its target, or build it again."
    )


def _other_arm(elf: ELFFile, target: Target) -> str | None:
    section = elf.get_section_by_name(".ARM.attributes")
    if not isinstance(section, ARMAttributesSection):
        return None
    tags = {
        attribute.tag: attribute.value
        for vendor in section.iter_subsections("aeabi")
        for scope in vendor.iter_subsubsections()
        for attribute in scope.iter_attributes()
    }
    version = tags.get("TAG_CPU_ARCH")
    if not isinstance(version, int):
        return None
    profile = tags.get("TAG_CPU_ARCH_PROFILE")
    if profile in _PROFILES and not target.core.startswith(_PROFILES[profile].lower()):
        return f"a {_PROFILES[profile]}"
    if version in _ARM_RUNS[target.core]:
        return None
    return _ARM_VERSIONS.get(version, f"the ARM architecture {tags.get('TAG_CPU_NAME', version)}")


def _other_avr(elf: ELFFile, target: Target) -> str | None:
    architecture: int = elf["e_flags"] & 0x7F
    core = "xmega" if architecture >= _FIRST_XMEGA else "avr"
    pc_bytes = 3 if architecture in _THREE_BYTE_PC else 2
    if (core, pc_bytes) == (target.core, avr_pc_bytes(target.flash.size)):
        return None
    return f"{'an XMEGA' if core == 'xmega' else 'a classic AVR'} with a {pc_bytes}-byte PC"
