"""Small: peak RSS of the real command on shapes that are many times the cap once decoded. The margins are wide."""

import json
import subprocess
import sys

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="the figures are those of Linux")
# A child starts with its parent's peak, so a small process stands between.
PROBE = "import os,sys; print(*(lambda r: (r[1], r[2].ru_maxrss))(os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)))"  # noqa: E501


def peak_megabytes(*arguments):
    call = [sys.executable, "-S", "-c", PROBE, sys.executable, "-m", "reducer", "stream", *arguments, "--threads", "2"]
    done = subprocess.run(call, capture_output=True, text=True, timeout=120)
    status, peak = map(int, done.stdout.split())
    assert status == 0, done.stderr
    return peak * 1024 / 1e6


def test_a_small_file_that_decodes_to_600_mb():
    documents = pa.array(["short", *(f"{at} " * 10_000 for at in range(9))])
    which = pa.array([0] * 20_000 + [at % 9 + 1 for at in range(30_000)], pa.int32())
    pq.write_table(
        pa.table({"text": pa.DictionaryArray.from_arrays(which, documents)}), "in.parquet", store_schema=False
    )
    assert peak_megabytes("in.parquet", "out.parquet", "--rows", "100") < 256


def test_records_of_token_ids():
    line = json.dumps({"ids": np.random.default_rng(0).integers(50_000, size=450_000).tolist()}) + "\n"
    with open("in.jsonl", "w") as file:
        file.writelines([line] * 30)
    assert peak_megabytes("in.jsonl", "out.parquet") < 256


def test_as_many_strata_as_are_allowed():
    with open("in.jsonl", "w") as file:
        file.writelines(f'{{"label": "class-{at % 95_000}"}}\n' for at in range(190_000))
    assert peak_megabytes("in.jsonl", "out.parquet", "--stratify", "label", "--rows", "100k") < 256


def test_the_library_has_arrow_use_malloc_and_its_main_job_loads_no_pandas(monkeypatch):
    monkeypatch.delenv("ARROW_DEFAULT_MEMORY_POOL", raising=False)
    with open("in.jsonl", "w") as file:
        file.writelines(json.dumps({"id": at, "score": at / 8, "text": f"row {at}"}) + "\n" for at in range(100))
    script = """
import sys, reducer
reducer.stream("in.jsonl", "out.parquet", rows=50)
import pyarrow
print(pyarrow.default_memory_pool().backend_name, "pandas" in sys.modules)
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["system", "False"]
