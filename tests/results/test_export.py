from tests.support.campaigns import campaign_for, command, read_csv


def test_names_from_the_firmware_stay_text_and_keep_their_columns(tmp_path, capsys):
    source = """char step, plain;
        #line 1 "[bold]\\033[31m.c"
        __attribute__((noinline)) void odd_(void);
        void odd_(void) { step = 7; plain = 9; }
        void entry(void) { odd_(); }"""
    rest = '[call]\nfunction = "entry"\noutputs = ["step", "plain"]\n[[faults]]\nmodel = "skip"'
    campaign = campaign_for(tmp_path, "stm32f071", source, rest)
    elf = campaign.with_suffix(".elf")
    elf.write_bytes(elf.read_bytes().replace(b"odd_", b"=1+1"))
    out = command(capsys, "run", campaign, "--out", "out").out
    assert "[bold]\\x1b[31m.c:2 in =1+1" in out and "\x1b" not in out
    command(capsys, "export", "out", "--csv", "rows.csv")
    rows = read_csv(tmp_path / "rows.csv")
    assert {row["function"] for row in rows} == {"entry", "'=1+1"}
    assert (rows[-1]["step"], rows[-1]["output.step"], rows[-1]["plain"]) == (
        str(len(rows) - 1),
        "07",
        "09",
    )
