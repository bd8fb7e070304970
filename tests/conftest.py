import os
import signal
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

import reducer
from tests.support.sizes import SIZES, tuning

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
os.environ["HF_HUB_OFFLINE"] = os.environ["HF_DATASETS_OFFLINE"] = "1"  # Or `datasets` reports each load to the Hub.
os.environ["HF_HUB_ETAG_TIMEOUT"] = "300"  # Sockets refuse a timeout of over 24 days, which some machines set.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores it, and so would its children.


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def command():
    """Run the real command. Checks its status and that it shows no traceback; stdout is bytes and stderr text."""

    def run(*arguments, stdin=b"", status=0, **more):
        call = [sys.executable, "-m", "reducer", *map(str, arguments)]
        done = subprocess.run(call, input=stdin, capture_output=True, timeout=120, **more)
        done.stderr = done.stderr.decode()
        assert "Traceback" not in done.stderr, done.stderr
        assert done.returncode == status, done.stderr
        return done

    return run


@pytest.fixture
def sizes():
    yield SIZES
    SIZES.clear()


@pytest.fixture
def sample():
    """Reduce through the library, replacing earlier outputs. Gives the manifest."""

    def run(inputs, output="out.jsonl", **options):
        return reducer.stream(inputs, output, force=True, _tuning=tuning(), **options)

    return run


@pytest.fixture
def miniature(sizes):
    """Shrink every size a hundredfold, so that small inputs meet pruning, compaction, trials and several parts."""
    sizes.update(
        block_bytes=20_000,
        slice_bytes=10_000,
        trial_bytes=80_000,
        review_bytes=80_000,
        reach_bytes=50_000,
        slack_bytes=0,
        guessed_rows=100,
        shuffle_bytes=30_000,
    )
    return tuning()
