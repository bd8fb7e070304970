"""Reading a text input up to its first record: which format it is, and how to split and parse the rest."""

import re
from typing import NamedTuple

from reducer.errors import RecordError
from reducer.formats.codec import Codec
from reducer.formats.json import JsonCodec
from reducer.formats.json_split import LineSplitter, NestedSplitter
from reducer.formats.splitting import Splitter
from reducer.options import ReadOptions
from reducer.quantities import readable_size
from reducer.storage.streams import Peekable

_LOOK_BYTES = 1 << 16
_OTHER_FILES = {
    b"PK\x03\x04": "this is a zip archive or an Excel workbook. Unpack it, or save it as CSV.",
    b"ARROW1": "this is an Arrow file. Convert it to Parquet, or pass it to reducer.stream as a table.",
    b"version https://git-lfs": "this is a Git LFS pointer, not the data. Run git lfs pull.",
}


class Start(NamedTuple):
    format: str
    codec: Codec
    splitter: Splitter
    line: int  # That the stream now stands at, from 1.


def format_of(text: Peekable, named: str | None) -> str:
    """The format that the name gives, or else the first bytes. JSON and JSONL are told apart later."""
    head = text.peek(_LOOK_BYTES)
    for magic, problem in _OTHER_FILES.items():
        if head.startswith(magic):
            raise RecordError(1, problem)
    if head.startswith((b"\xff\xfe", b"\xfe\xff")) or b"\0" in head[:4]:
        raise RecordError(1, "this is not UTF-8 text. Name the file's encoding, as in --encoding utf-16.")
    return named or ("jsonl" if re.match(rb"\s*(\{|\[\s*[\[{\]])", head) else "text")


def start_text(text: Peekable, format: str, options: ReadOptions, record_bytes: int) -> Start | None:
    """None if the input holds nothing. A RecordError's index is a line."""
    skipped = options.skip_rows or 0
    _skip_lines(text, skipped)
    if format in ("json", "jsonl"):
        return _start_json(text.peek(_LOOK_BYTES), skipped + 1)
    from reducer.formats.csv_head import read_head
    from reducer.formats.csv_split import CsvSplitter

    wanted = _LOOK_BYTES
    while True:
        head = text.peek(wanted)
        ended = len(head) < wanted
        # A title and a header are judged by the rows below them, so several must be in view.
        if ended or wanted >= record_bytes or max(head.count(b"\n"), head.count(b"\r")) >= 8:
            try:
                found = read_head(head + b"\n\r" * ended, options, format == "tsv")
            except RecordError as error:
                raise RecordError(skipped + error.index + 1, error.problem) from None
            if found:
                break
            if ended and not head.strip(b" \t\r\n,;|"):
                return None
            if ended or wanted >= record_bytes:
                within = "" if ended else f" within {readable_size(record_bytes)}"
                raise RecordError(skipped + 1, f"the first row does not end{within}. A quotation mark may be unclosed.")
        wanted = min(4 * wanted, record_bytes)
    dialect = found.codec.dialect
    _skip_lines(text, found.lines, bytes([dialect.newline]))
    if format == "text":
        format = "tsv" if dialect.delimiter == "\t" else "csv"
    return Start(format, found.codec, CsvSplitter(dialect, options.on_error == "fail"), skipped + found.lines + 1)


def _start_json(head: bytes, line: int) -> Start:
    if re.match(rb"\s*\[", head):
        return Start("json", JsonCodec(one_a_line=False), NestedSplitter(array=True), line)
    if re.match(rb'\s*\{[ \t]*\r?\n\s*"', head):  # As jq prints them.
        return Start("jsonl", JsonCodec(one_a_line=False), NestedSplitter(array=False), line)
    return Start("jsonl", JsonCodec(), LineSplitter(), line)


def _skip_lines(text: Peekable, count: int, newline: bytes | None = None) -> None:
    while count and (head := text.peek(_LOOK_BYTES)):
        newline = newline or (b"\r" if b"\r" in head and b"\n" not in head else b"\n")
        *passed, rest = head.split(newline, count)
        count -= len(passed)
        text.read(len(head) - (0 if count else len(rest)))
