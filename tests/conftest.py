import os
import subprocess
import sys

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"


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
