"""Columns that are built from buffers hold what Arrow's own conversions give."""

import numpy as np
import pyarrow as pa
import pytest

from faultlab.results import columns


@pytest.mark.parametrize("choices", [["a", None, "é", "a", ""], [None, None], ["only"]])
def test_words_survive_a_slice_that_starts_inside_a_byte(choices):
    indices = np.random.default_rng(0).integers(len(choices), size=50)
    column, expected = columns.chosen_words(choices, indices), [choices[i] for i in indices]
    column.validate(full=True)
    assert column.to_pylist() == expected
    words = columns.read_words(pa.record_batch({"w": column}).slice(3), "w")
    assert words.at(np.arange(47)) == expected[3:]


@pytest.mark.parametrize("highs", [(1, 1), (3, 4), (2**32, 2, 2**32), (3000, 3000, 3000)])
def test_rows_share_a_group_exactly_if_all_their_keys_agree(highs):
    rng = np.random.default_rng(0)
    keys = [rng.choice(rng.integers(-1, high, 6), 500) for high in highs]
    members, which = columns.groups(keys)
    rows = np.stack(keys, axis=1)
    assert np.array_equal(rows[members][which], rows)
    assert len(members) == len(np.unique(rows, axis=0))
