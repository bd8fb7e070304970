"""Time commands side by side, print a Markdown table, and append every run to bench/data/results.jsonl.

compare("JSONL to Parquet", [Command("reducer", [...], [output]), Command("DuckDB", [...], [other], peer=True)])
"""

import json
import os
import statistics
import sys
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from bench import DATA
from bench.measure import Command, Run, measure

RESULTS = DATA / "results.jsonl"
REDUCER = Path(sys.executable).with_name("reducer")
CLEARLY_SLOWER = 2


@dataclass
class Result:
    """All the runs of one command."""

    command: Command
    runs: list[Run] = field(default_factory=list)

    @property
    def failure(self) -> str | None:
        return self.runs[-1].failure

    def median(self, figure: str) -> float | None:
        """The median of one of `Run`'s fields; None where it was not measured."""
        values = [getattr(run, figure) for run in self.runs]
        return None if self.failure or None in values else statistics.median(values)


def fastest_peer(results: Iterable[Result]) -> Result | None:
    finished = [result for result in results if result.command.peer and not result.failure]
    return min(finished, key=lambda result: result.median("wall_seconds"), default=None)


def speedup(result: Result, peer: Result | None) -> float | None:
    """How many times as fast as the peer a command was."""
    return peer.median("wall_seconds") / result.median("wall_seconds") if peer and not result.failure else None


def markdown(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """A table with the first column to the left and the others to the right, aligned for a terminal too."""
    lines = [[cell.replace("|", "\\|") for cell in line] for line in [header, *rows]]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    lines.insert(1, ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])])
    padded = ([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:], strict=True)] for line in lines)
    return "\n".join(f"| {' | '.join(line)} |" for line in padded)


def cells(result: Result, peer: Result | None, budget_bytes: int | None) -> dict[str, str]:
    """One command's line of the table, by heading. A figure that was not measured is blank."""

    def show(value: float | None, template: str, unit: float = 1) -> str:
        return "" if value is None else template.format(value / unit)

    output_bytes = result.median("output_bytes") if budget_bytes else None
    return {
        "Command": result.command.name,
        "Wall": "failed" if result.failure else show(result.median("wall_seconds"), "{:.2f} s"),
        "Speed vs fastest peer": show(speedup(result, peer), "{:.2f}x"),
        "CPU": show(result.median("cpu_seconds"), "{:.1f} s"),
        "Peak RSS": show(result.median("rss_bytes"), "{:,.0f} MB", 1e6),
        "Temporary disk": show(result.median("temp_bytes"), "{:,.0f} MB", 1e6),
        "Fill": show(output_bytes, "{:.1%}", budget_bytes or 1),
        "Rows": show(result.median("rows"), "{:,.0f}"),
        "Runs": str(len(result.runs)),
    }


def table(lines: Sequence[dict[str, str]]) -> str:
    """The lines as Markdown, without the columns that are blank throughout."""
    header = [heading for heading in lines[0] if any(line[heading] for line in lines)]
    return markdown(header, ([line[heading] for heading in header] for line in lines))


def _warm(path: Path) -> None:
    """Read an input into the page cache, or whichever command went first would pay for the disk."""
    buffer = bytearray(1 << 20)
    for part in sorted(path.iterdir()) if path.is_dir() else [path]:
        with part.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass


def _record(title: str, command: Command, run: Run, budget_bytes: int | None) -> None:
    context = {
        "time": datetime.now(UTC).isoformat(timespec="seconds"),
        "case": title,
        "command": command.name,
        "argv": list(map(str, command.argv)),
        "budget_bytes": budget_bytes,
        "load_average": os.getloadavg()[0],
    }
    RESULTS.parent.mkdir(parents=True, exist_ok=True)
    with RESULTS.open("a") as file:
        print(json.dumps(context | asdict(run)), file=file)


def compare(
    title: str,
    commands: Sequence[Command],
    *,
    rounds: int = 3,
    budget_bytes: int | None = None,
    inputs: Iterable[Path] = (),
    timeout_seconds: float = 600,
    watch_disk: bool = False,
) -> list[Result]:
    """Run each command `rounds` times, in turns so that a busy moment hurts all alike, and print the medians.

    A command that fails is not run again, nor is a peer that takes over twice the fastest peer's time in round one.
    """
    for path in inputs:
        _warm(path)
    results = running = [Result(command) for command in commands]
    for number in range(rounds):
        for result in running:
            result.runs.append(measure(result.command, timeout_seconds, watch_disk))
            _record(title, result.command, result.runs[-1], budget_bytes)
        running = [result for result in running if not result.failure]
        if number == 0:
            peer = fastest_peer(running)
            running = [one for one in running if not one.command.peer or speedup(one, peer) >= 1 / CLEARLY_SLOWER]

    peer = fastest_peer(results)
    print(f"\n### {title}\n\n{table([cells(result, peer, budget_bytes) for result in results])}\n", flush=True)
    for result in results:
        if result.failure:
            print(f"- {result.command.name}: {result.failure}", flush=True)
    return results
