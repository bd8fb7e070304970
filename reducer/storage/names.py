"""What a name says about a file: its format, its compression, and whether it is a URL."""

import re

MANIFEST_SUFFIX = ".manifest.json"

_FORMATS = {
    "jsonl": "jsonl",
    "ndjson": "jsonl",
    "jsonlines": "jsonl",
    "json": "json",
    "csv": "csv",
    "tsv": "tsv",
    "tab": "tsv",
    "parquet": "parquet",
    "parq": "parquet",
    "pq": "parquet",
}
_COMPRESSIONS = {"gz": "gz", "gzip": "gz", "zst": "zst", "zstd": "zst", "xz": "xz", "bz2": "bz2"}


def is_url(name: str) -> bool:
    return re.match(r"[A-Za-z][A-Za-z0-9+]+://", name) is not None


def shown(name: str) -> str:
    """The name without what may be secret in a URL: its user, password, query and fragment."""
    if not is_url(name):
        return name
    scheme, rest = name.split("://", 1)
    if scheme != "hf":  # There, @ introduces a revision.
        rest = re.sub(r"^(?:[^/?#]*|[^/?#:]*:[^?#]*)@", "", rest)
    return f"{scheme}://{re.split('[?#]', rest)[0]}"


def format_and_compression(name: str) -> tuple[str | None, str | None]:
    suffixes = shown(name).rpartition("/")[2].lower().split(".")[1:]
    compression = _COMPRESSIONS[suffixes.pop()] if suffixes and suffixes[-1] in _COMPRESSIONS else None
    return _FORMATS.get(suffixes[-1]) if suffixes else None, compression
