"""Oracle conditions, positive controls, and oracles and attacks written in Python."""

import pytest

from faultlab import api
from tests.support.campaigns import campaign_for, edited_case, refusal, rows_of

SOURCE = """unsigned char key[4], text[4], out[6], status;
void entry(void) {
    for (int i = 0; i < 4; i++) out[i + 1] = key[i] ^ text[i];
    status = text[3] ? 0 : 0xff;
}"""
FAULTS = """[[faults]]\nmodel = "zero"
variable = ["key", "text", "text[0:2]", "text[3]"]\nat = "entry"\n"""


def campaign(folder, oracle, inputs='text = "11223344"'):
    rest = f"""[call]\nfunction = "entry"\noutputs = ["out", "status"]
        [inputs]\nkey = "a1b2c3d4"\n{inputs}\n{FAULTS}\n{oracle}"""
    return campaign_for(folder, "stm32f303", SOURCE, rest)


def having(outcome, path):
    return [row["target"] for row in rows_of(path) if row["outcome"] == outcome]


@pytest.mark.parametrize(
    ("condition", "targets"),
    [
        ('out = "001122334400"', ["key"]),
        ('"out[1:5]" = { from = "key" }', ["text"]),
        ('"out[1]" = { differs = "b0" }', ["key", "text", "text[0:2]"]),
        ('"out[4]" = { differs = "clean" }, status = "00"', ["key"]),
        ('out = { contains = { from = "key" } }', ["text"]),
        ('out = { contains = { from = "key" }, length = 2 }', ["text", "text[0:2]"]),
        ('out = { ignores = "key" }', ["key"]),
        ('"out[4]" = { ignores = "text" }', ["text", "text[3]"]),
    ],
)
def test_condition_selects_the_expected_faults(condition, targets, tmp_path):
    assert (
        having("exploitable", campaign(tmp_path, f"[oracle]\nexploitable = {{ {condition} }}"))
        == targets
    )


def test_exploitable_takes_precedence_over_detected(tmp_path):
    oracle = (
        '[oracle]\ndetected = { status = "ff" }\nexploitable = { out = { contains = "a1b2c3" } }'
    )
    assert having("detected", campaign(tmp_path, oracle)) == ["text[3]"]


@pytest.mark.parametrize(("pin", "fires"), [("31323334", True), ("31323335", False)])
def test_control_must_fire_the_oracle(pin, fires, tmp_path):
    path = edited_case(tmp_path, "pin-stm32f303", append=f'control = {{ user_pin = "{pin}" }}')
    if fires:
        assert api.run(path).summary["outcomes"]["exploitable"] == 8
    else:
        assert "control does not fire" in refusal(path)


PLUGINS = """
import sys
import numpy as np
from faultlab import api

def counting(size: int, seed: int) -> bytes:
    return bytes(range(1, size + 1))

def shows_key(runs: api.Runs):
    return runs.output("out")[:, 1] == runs.read("key")[0]

def xor_with_text(public, view: api.View):
    out = view.clean({"text": bytes(4)})["out"]
    return out[1:5]

def guesses(public, view):
    return b"1234"

def cheats(public, view):
    return view.clean({"key": bytes(4)})["out"]

def peeks(public, view):
    return public["key"]

def leaves(runs):
    sys.exit(0)

def miscounts(runs):
    return np.zeros(len(runs) + 1, bool)

def compares_batches(runs: api.Runs):
    inputs, tapes = [{"key": bytes([n] * 4)} for n in range(5)] + [None], range(6)
    only = np.arange(len(runs)) != 1
    together = runs.again_each(inputs, only=only, tapes=tapes)
    for own, tape, found in zip(inputs, tapes, together, strict=True):
        expected = runs.again(own, only=only, tape=tape)
        assert np.array_equal(found.output("out"), expected.output("out"))
        assert found.clean("out") == expected.clean("out")
        assert found.read("key") == expected.read("key")
    found = np.zeros(len(runs), bool)
    found[only] = (together[1].output("out") == together[2].output("out")).all(axis=1)
    return found

def lacks_a_tape(runs: api.Runs):
    runs.again_each([None, None], tapes=[1])
"""


@pytest.fixture(autouse=True)
def plugins(tmp_path):
    (tmp_path / "mine.py").write_text(PLUGINS)


def test_runs_made_together_equal_those_made_one_by_one(tmp_path):
    path = campaign(tmp_path, '[oracle]\npython = "mine.py:compares_batches"')
    assert having("exploitable", path) == ["key"]


def test_each_input_of_a_batch_needs_a_tape(tmp_path):
    path = campaign(tmp_path, '[oracle]\npython = "mine.py:lacks_a_tape"')
    assert "2 inputs and 1 tapes" in refusal(path)


def attack(name):
    return f'[attack]\npython = "mine.py:{name}"\nchosen = "text"\nsecret = "key"'


def test_input_maker_oracle_and_attack_in_python_work_together(tmp_path):
    tables = f'[oracle]\npython = "mine.py:shows_key"\n{attack("xor_with_text")}'
    path = campaign(tmp_path, tables, 'text = { python = "mine.py:counting" }')
    summary = api.run(path).summary
    assert summary["golden"]["outputs"]["out"] == "00a0b0c0d000"
    assert having("exploitable", path) == ["text", "text[0:2]"]
    assert (summary["recovery"]["value"], summary["recovery"]["runs"]) == ("a1b2c3d4", 1)


def test_a_wrong_guess_is_no_recovery(tmp_path):
    assert api.run(campaign(tmp_path, attack("guesses"))).summary["recovery"]["value"] is None


@pytest.mark.parametrize(
    ("tables", "message"),
    [
        (attack("cheats"), '"key", which is not in [attack] chosen'),
        (attack("peeks"), '"key", which is not in [attack] public'),
        ('[oracle]\npython = "mine.py:leaves"', "mine.py:26 raised SystemExit"),
        ('[oracle]\npython = "mine.py:miscounts"', "a truth value for each"),
        ('[oracle]\npython = "mine.py:show_key"', 'Did you mean "shows_key"?'),
        ('[oracle]\npython = "other.py:judge"', "there is no file"),
        ('[oracle]\nexploitable = { status = { contains = "0102" } }', "can never match"),
    ],
)
def test_mistake_in_an_oracle_or_an_attack_is_refused(tables, message, tmp_path):
    assert message in refusal(campaign(tmp_path, tables))


def test_changed_python_is_another_campaign(tmp_path):
    path = campaign(tmp_path, '[oracle]\npython = "mine.py:shows_key"')
    api.run(path, out="out")
    (tmp_path / "mine.py").write_text(PLUGINS.replace("[:, 1]", "[:, 2]"))
    assert "Python files" in refusal(path, out="out")
