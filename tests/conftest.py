import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=60, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")
pytest.register_assert_rewrite("tests.support")


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    """Runs with no `--out` write below the working folder."""
    monkeypatch.chdir(tmp_path)
