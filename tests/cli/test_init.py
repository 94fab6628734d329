import pytest

from tests.support.build import CASES, compile_to
from tests.support.campaigns import command, read_summary

WAITING = """#include <stdint.h>
int sum(const uint8_t *bytes, unsigned count) {
    *(volatile uint32_t *)0x40021018 = 1;
    while (!(*(volatile uint32_t *)0x40021000 & 2)) {}
    int total = 0;
    while (count--) total += *bytes++;
    return total;
}"""


def started(capsys, folder, elf, *options):
    assert command(capsys, "init", elf, "--out", "first.toml", *options).status == 0
    assert command(capsys, "run", "first.toml", "--out", "out", "--every", 7).status == 0
    return read_summary(folder / "out")


@pytest.mark.parametrize("target", ["stm32f071", "stm32f303", "atmega1284p"])
def test_campaign_for_a_case_runs_as_it_is(target, tmp_path, capsys):
    summary = started(capsys, tmp_path, CASES / f"pin-{target}.elf")
    assert (summary["target"], summary["function"]) == (target, "check")
    assert "granted" in summary["golden"]["outputs"]


def test_arguments_and_peripherals_are_supplied(tmp_path, capsys):
    elf = compile_to(tmp_path / "mein gerät.elf", "stm32f303", WAITING, flags=["-O1", "-g"])
    summary = started(capsys, tmp_path, elf, "--function", "sum")
    assert summary["outcomes"]["corrupted"] and "return" in summary["golden"]["outputs"]


def test_long_run_is_sampled(tmp_path, capsys):
    command(capsys, "init", CASES / "decrypt-stm32f071.elf")
    assert "sample = 20000 " in (tmp_path / "decrypt-stm32f071.toml").read_text()


def test_existing_file_is_kept(tmp_path, capsys):
    (tmp_path / "pin-stm32f071.toml").write_text("mine")
    assert command(capsys, "init", CASES / "pin-stm32f071.elf").status == 2
    assert (tmp_path / "pin-stm32f071.toml").read_text() == "mine"


def test_campaign_that_cannot_run_is_written_with_the_reason(tmp_path, capsys):
    elf = compile_to(tmp_path / "p.elf", "stm32f303", 'int main(void) { asm("svc 0"); }')
    finished = command(capsys, "init", elf)
    assert finished.status == 2 and "raises an exception" in finished.err
    assert 'function = "main"' in (tmp_path / "p.toml").read_text()


def test_stripped_elf_offers_the_return_value(tmp_path, capsys):
    source = "int entry(void) { return 5; }"
    elf = compile_to(tmp_path / "p.elf", "stm32f303", source, flags=["-O1", "-s"])
    summary = started(capsys, tmp_path, elf, "--function", "0x8000000")
    assert summary["golden"]["outputs"] == {"return": "05000000"}
