"""Benchmarks of reducer beside its peers. Run each as `python -m bench.NAME` from the repository's root."""

from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
DATA = ROOT / "bench" / "data"
