"""The responses to an attack's queries, and the verification of its result."""

import pytest

from faultlab import api
from tests.support.campaigns import campaign_for, command, refusal, rows_of

SOURCE = """unsigned char coins[4], key[4], mask[4], shown[4], text[4], sealed[4];
__attribute__((noinline)) void hide(void) { for (int i = 0; i < 4; i++) shown[i] ^= mask[i]; }
void entry(void) {
    for (int i = 0; i < 4; i++) shown[i] = key[i] = coins[i];
    hide();
    text[0] |= 1;
}
void seal(void) { for (int i = 0; i < 4; i++) sealed[i] = text[i] ^ shown[i]; }"""
PLUGINS = """
import hashlib

def faulted(public, view):
    view.clean()
    shown = next(view.faulted()).outputs["shown"]
    view.clean()
    return shown

def clean(public, view):
    return view.clean()["shown"]

def peeks(public, view):
    return view.clean()["key"]

def asks_nothing(public, view):
    return bytes(4)

def asks_by_array(public, view):
    import numpy
    return bytes([len(list(view.faulted(only=numpy.zeros(3, int))))])

def counts_clean(public, view):
    return bytes([len({view.clean()["shown"] for _ in range(5)})])

def counts_faulted(public, view):
    return bytes([len({next(view.faulted()).outputs["shown"] for _ in range(5)})])

def queries(view, together):
    inputs = [{"text": bytes([n] * 4)} for n in range(40)]
    if together:
        clean, faulted = view.clean_each(inputs), view.faulted_each(inputs, only=[1, 0, 1])
    else:
        clean = [view.clean(each) for each in inputs]
        faulted = [list(view.faulted(each, only=[1, 0, 1])) for each in inputs]
    assert len({responses[0].outputs["shown"] for responses in faulted}) == 40
    return hashlib.sha256(repr((clean, faulted)).encode()).digest()

def one_by_one(public, view):
    return queries(view, together=False)

def together(public, view):
    return queries(view, together=True)

def unseals(public, view):
    outputs = next(view.faulted()).outputs
    return bytes(x ^ y for x, y in zip(outputs["shown"], outputs["sealed"]))
"""
SKIP_CALL = '[[faults]]\nmodel = "skip"\ncall_of = "hide"'
GENERATED_SECRET = 'secret = "key"\npublic = "shown"\nfresh = "coins"'


def campaign(folder, attack, keys="", faults=SKIP_CALL, target="stm32f071"):
    (folder / "mine.py").write_text(PLUGINS)
    rest = f"""[call]\nfunction = "entry"\noutputs = ["shown", "key"]
        [inputs]\ncoins = "01020304"\nmask = "f0f0f0f0"\ntext = "11223344"\n{faults}
        [attack]\npython = "mine.py:{attack}"\n{keys}"""
    return campaign_for(folder, target, SOURCE, rest)


def recovery(*arguments, **keywords):
    return api.run(campaign(*arguments, **keywords)).summary["recovery"]


def test_a_generated_secret_is_taken_from_one_of_the_attacks_runs(tmp_path):
    found = recovery(tmp_path, "faulted", GENERATED_SECRET)
    assert found["value"] == found["public"]["shown"] != "01020304"


@pytest.mark.parametrize("attack", ["clean", "asks_nothing"])
def test_neither_an_output_nor_stale_contents_count_as_the_generated_secret(attack, tmp_path):
    assert recovery(tmp_path, attack, GENERATED_SECRET)["value"] is None


@pytest.mark.parametrize(("keys", "distinct"), [("", "01"), ('fresh = "coins"', "05")])
def test_fresh_inputs_differ_in_each_query(keys, distinct, tmp_path):
    assert recovery(tmp_path, "counts_clean", keys)["value"] == distinct


def test_a_random_fault_writes_another_value_in_each_query(tmp_path):
    faults = '[[faults]]\nmodel = "random"\nvariable = "mask"\nat = "hide"'
    assert recovery(tmp_path, "counts_faulted", faults=faults)["value"] == "05"


@pytest.mark.parametrize("then", ["", 'then = { function = "seal", outputs = "sealed" }'])
def test_queries_made_together_equal_those_made_one_by_one(then, tmp_path):
    faults = f'{SKIP_CALL}\n[[faults]]\nmodel = "random"\nvariable = "mask"\nat = "hide"'
    keys = f'chosen = "text"\nfresh = "coins"\n{then}'
    found = recovery(tmp_path, "together", keys, faults)
    assert found == recovery(tmp_path, "one_by_one", keys, faults)
    assert found["runs"] == 160 and found["value"]


def test_an_array_can_choose_the_faults(tmp_path):
    assert recovery(tmp_path, "asks_by_array")["value"] == "03"


def test_the_second_device_gets_the_faulty_outputs(tmp_path):
    keys = 'secret = "text"\nthen = { function = "seal", outputs = "sealed" }'
    assert recovery(tmp_path, "unseals", keys)["value"] == "11223344"


def test_an_attack_needs_no_faults(tmp_path, capsys):
    path = campaign(tmp_path, "clean", 'secret = "text"', faults="")
    finished = command(capsys, "run", path, "--out", "out")
    assert finished.status == 0 and "the attack failed" in finished.out
    assert "has no rows" in command(capsys, "export", "out", "--csv", "rows.csv").err
    assert rows_of(path) == []


@pytest.mark.parametrize("target", ["stm32f071", "atxmega128a1"])
def test_skipping_a_call_leaves_the_function_out(target, tmp_path):
    (row,) = rows_of(campaign(tmp_path, "clean", target=target))
    assert (row["function"], row["output.shown"].hex()) == ("entry", "01020304")


@pytest.mark.parametrize("target", ["stm32f071", "atxmega128a1"])
def test_assembly_selects_instructions_for_each_family(target, tmp_path):
    faults = "".join(
        f'[[faults]]\nmodel = "skip"\nwithin = "hide"\nonly_on = "{family}"\nassembly = "{text}"\n'
        for family, text in (("arm", "strb r?, [*]"), ("avr", "st *"))
    )
    summary = api.run(campaign(tmp_path, "clean", faults=faults, target=target)).summary
    (store,) = summary["findings"][0]["instructions"]
    assert store["text"].startswith("st") and store["count"] == summary["faults"] == 4


@pytest.mark.parametrize(
    ("attack", "keys", "faults", "message"),
    [
        (
            "peeks",
            GENERATED_SECRET,
            SKIP_CALL,
            '"key", which is not among the outputs that it gets',
        ),
        ("clean", 'fresh = "coins"\nchosen = "coins"', SKIP_CALL, 'fresh "coins" cannot be'),
        ("clean", 'fresh = "coin"', SKIP_CALL, 'Did you mean "coins"?'),
        ("clean", 'then = { function = "seel", outputs = "sealed" }', "", "[attack] then"),
        ("clean", 'secret = "text[0:2]"', "", "it has 2 bytes, and the attack's result 4"),
        ("faulted", "", "", "the attack needs faults"),
        ("clean", "", f'{SKIP_CALL}\nonly_on = "avr"', "leaves no [[faults]] for stm32f071"),
        ("clean", "", f'{SKIP_CALL}\nassembly = "nop"', "selects no step"),
    ],
)
def test_mistake_in_an_attack_table_is_refused(attack, keys, faults, message, tmp_path):
    assert message in refusal(campaign(tmp_path, attack, keys, faults))
