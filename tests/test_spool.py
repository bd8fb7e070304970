"""Small: what is kept on the way follows the output, not the input. Peak RSS itself is measured in bench/."""

import pytest
from datasets import piped, records, write

from reducer.sampling.spool import Spool


@pytest.mark.parametrize("options", [{"budget": "60kB"}, {"rows": 200}, {"budget": "60kB", "stratify": "label"}])
def test_the_spool_of_a_pipe_does_not_grow_with_the_input(sample, miniature, monkeypatch, options):
    sizes, add = [], Spool.add
    monkeypatch.setattr(Spool, "add", lambda spool, *more: (add(spool, *more), sizes.append(spool.bytes)))
    peaks = []
    for count in (10_000, 80_000):
        sizes.clear()
        with piped(write("in.jsonl", records(count))) as pipe:
            sample(pipe, "out.parquet", **options)
        peaks.append(max(sizes))
    assert peaks[1] < 2 * peaks[0]
