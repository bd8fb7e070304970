"""Find exact and near-duplicate rows out of core. Knows positions and values, and nothing of files or options."""

from reducer.dedup.exact import ExactIndex
from reducer.dedup.near import NearIndex
from reducer.dedup.rows import MATCH

__all__ = ["MATCH", "ExactIndex", "NearIndex"]
