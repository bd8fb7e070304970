"""Small: what is kept on the way follows the output, not the input. Peak RSS itself is measured in bench/."""

import os
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import reducer
from reducer.options import ReadOptions
from reducer.reading.dataset import Dataset
from reducer.runtime.tuning import Tuning
from reducer.sampling.rows import FileRanges
from reducer.sampling.spool import Spool
from reducer.storage.inputs import FileInput
from tests.support.errors import refused
from tests.support.records import piped, records, write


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


@pytest.mark.parametrize("source", ["in.jsonl", "in.csv"])
@pytest.mark.parametrize("start", [b"", b"\xef\xbb\xbf", b"\n\n"])
def test_records_left_in_their_file_come_back_as_spooled_ones_do(sample, miniature, monkeypatch, source, start):
    Path(source).write_bytes(start + Path(write(source, records(5000))).read_bytes().replace(b"\n", b"\r\n").rstrip())
    reads, read_at = [], FileRanges.read_into
    monkeypatch.setattr(FileRanges, "read_into", lambda *given: reads.append(given[0].file) or read_at(*given))
    from_file = sample(source, "out" + source[2:], fraction=0.5).output_sha256
    assert any(isinstance(file, FileInput) for file in reads)
    with piped(source) as pipe:
        assert sample(pipe, "out" + source[2:], fraction=0.5).output_sha256 == from_file


def test_a_file_that_changes_before_its_records_are_read_again_is_an_error(miniature):
    def rewrite(progress):
        if progress.stage == "Writing" and not rewritten:
            rewritten.append(write("in.jsonl", records(20_000, seed=1)))

    rewritten = []
    with refused(reducer.DataError, match="changed while it was being read"):
        reducer.stream(
            write("in.jsonl", records(20_000)), "out.jsonl", fraction=0.5, on_progress=rewrite, _tuning=miniature
        )
    assert os.listdir() == ["in.jsonl"]


def test_short_rows_make_short_batches_and_long_rows_short_row_groups(sample, miniature):
    Path("short.csv").write_text("a\n" + "x\n" * 400_000)
    dataset = Dataset.of("short.csv", ReadOptions.parse({"_tuning": Tuning(block_bytes=4 << 20)}))
    lengths = [len(batch) for batch in dataset.batches()]
    assert sum(lengths) == 400_000 and max(lengths) <= 65_536
    # A part is 12 slices of 10 kB here.
    sample(write("long.jsonl", [{"text": "x" * 50_000}] * 10), "out.parquet")
    assert pq.read_metadata("out.parquet").num_row_groups == 5


@pytest.mark.parametrize("options", [{}, {"stratify": "label", "min_per_stratum": 5}, {"folds": 2}])
def test_footers_plan_a_row_limit_so_that_little_else_is_spooled(sample, miniature, monkeypatch, options):
    rows, added, add = records(40_000), [], Spool.add
    output = "out{fold}.jsonl" if "folds" in options else "out.jsonl"
    shards = {suffix: [write(f"{at}.{suffix}", rows[at::2]) for at in (0, 1)] for suffix in ("jsonl", "parquet")}
    monkeypatch.setattr(Spool, "add", lambda spool, *more: (add(spool, *more), added.append(len(more[0].tags))))
    unplanned, spooled = sample(shards["jsonl"], output, rows=2000, manifest="none", **options), sum(added)
    added.clear()
    planned = sample(shards["parquet"], "new" + output, rows=2000, manifest="none", **options)
    assert [part.rows_hash for part in planned.parts] == [part.rows_hash for part in unplanned.parts]
    assert sum(added) < 0.6 * spooled
