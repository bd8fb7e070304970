"""Writing to the terminal: messages, tables and the progress bar. Text from the data stays text."""

import sys
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from reducer.reading.dataset import OnProgress, Progress


def printable(text: str) -> str:
    """Spell out control characters, which a terminal would obey."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def say(*lines: str) -> None:
    with suppress(OSError):
        print(*map(printable, lines), sep="\n", file=sys.stderr)


def width_of(text: str) -> int:
    return sum(0 if unicodedata.combining(c) else 2 if unicodedata.east_asian_width(c) in "WF" else 1 for c in text)


def table(rows: Sequence[Sequence[str]], left: int = 1, longest: int = 48) -> list[str]:
    """Lines with the first `left` columns aligned left and the others right."""
    cells = [
        [text if len(text) <= longest else text[: longest - 3] + "..." for text in map(printable, row)] for row in rows
    ]
    widths = [max(map(width_of, column)) for column in zip(*cells, strict=True)]

    def padded(at: int, text: str) -> str:
        padding = " " * (widths[at] - width_of(text))
        return text + padding if at < left else padding + text

    return ["  ".join(padded(at, text) for at, text in enumerate(row)).rstrip() for row in cells]


@contextmanager
def progress_bar(quiet: bool) -> Iterator[OnProgress | None]:
    """A callback that draws a bar, if stderr is a terminal."""
    if quiet or not sys.stderr.isatty():
        yield None
        return
    from rich import progress
    from rich.console import Console

    columns = (
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.DownloadColumn(),
        progress.TransferSpeedColumn(),
        progress.TimeRemainingColumn(),
    )
    with progress.Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False) as bar:

        def draw(state: Progress) -> None:
            if not bar.tasks or bar.tasks[0].description != state.stage or bar.tasks[0].completed > state.done_bytes:
                for task in bar.task_ids:
                    bar.remove_task(task)
                bar.add_task(state.stage, total=state.total_bytes)
            bar.update(bar.task_ids[0], completed=state.done_bytes)

        yield draw
