"""Time reducer beside DuckDB, Polars and qsv, and print Markdown tables.

    python -m bench.run --list
    python -m bench.run routes chat --size 3GB --rounds 3

Data and the peers' fractions are made on first use and kept in bench/data: about 35 GB for every case at 3GB.
The budget is a twelfth of the size. Exits with 1 if reducer fails or a check of its output does; a missed
target of speed or memory is only reported, since it depends on the machine.
"""

import argparse
import os
import platform
import sys
import tempfile
from importlib.metadata import version
from pathlib import Path

from bench import DATA
from bench.cases import DEFAULT_GROUPS, GROUPS, Case, select
from bench.corpus import format_size, parse_size
from bench.harness import Result, cells, compare, fastest_peer, speedup, table
from bench.measure import measure
from bench.trials import Setting, Trial

Line = dict[str, str]


def _is_ours(name: str) -> bool:
    return name.startswith("reducer")


def _summary(case: Case, trial: Trial, result: Result, results: list[Result]) -> Line:
    """One of reducer's commands, beside the fastest peer and beside the fastest that is an ordinary query."""
    peer = fastest_peer(results)
    query = fastest_peer(other for other in results if "raw lines" not in other.command.name)
    ours = cells(result, peer, trial.budget_bytes)
    theirs = cells(peer, peer, None) if peer else {}
    ratio = speedup(result, peer)
    missed = {
        f"speed {case.speed}x": ratio and case.speed and ratio < case.speed,
        f"memory {case.memory_mb} MB": (result.median("rss_bytes") or 0) > case.memory_mb * 1e6,
    }
    rows = result.median("rows")
    return {
        "Case": case.name + result.command.name.removeprefix("reducer"),
        **{heading: ours[heading] for heading in ("Wall", "Peak RSS", "Fill")},
        "Fastest peer": theirs.get("Command", ""),
        "Its wall": theirs.get("Wall", ""),
        "Its RSS": theirs.get("Peak RSS", ""),
        "Rows vs it": f"{rows / peer.median('rows'):.0%}" if rows and peer and peer.median("rows") else "",
        "Speed vs it": ours["Speed vs fastest peer"],
        "Speed vs ordinary query": cells(result, query, None)["Speed vs fastest peer"],
        "Target missed": ", ".join(target for target, is_missed in missed.items() if is_missed),
    }


def _time(case: Case, trial: Trial, args: argparse.Namespace) -> tuple[list[Line], bool]:
    """Run one case. Returns its lines of the summary, and whether reducer ran and wrote what it should."""
    wanted = {None: (True, False), "reducer": (True,), "peers": (False,)}[args.only]
    commands = [command for command in trial.commands if _is_ours(command.name) in wanted]
    if not commands:
        return [], True
    if trial.before and (failure := measure(trial.before, args.timeout).failure):
        print(f"\n{case.name}: could not be set up: {failure}")
        return [], False
    results = compare(
        f"{case.name}: {case.title}",
        commands,
        rounds=case.rounds or args.rounds,
        budget_bytes=trial.budget_bytes,
        inputs=trial.inputs,
        timeout_seconds=args.timeout,
        watch_disk=case.watch_disk,
    )
    ours = [result for result in results if _is_ours(result.command.name)]
    sound = not any(result.failure for result in ours)
    if ours and sound:
        for claim, holds in (trial.check() if trial.check else {}).items():
            print(f"- {claim}: {'yes' if holds else 'NO'}")
            sound &= holds
        if trial.budget_bytes and any((one.median("output_bytes") or 0) > trial.budget_bytes for one in ours):
            print("- within the budget: NO")
            sound = False
    return [_summary(case, trial, result, results) for result in ours], sound


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="CASE", help=f"or a group (default: {' '.join(DEFAULT_GROUPS)})")
    parser.add_argument("--size", type=parse_size, default="3GB", help="of the input, as text (default: 3GB)")
    parser.add_argument("--rounds", type=int, default=3, help="runs of each command (default: 3)")
    parser.add_argument("--only", choices=["reducer", "peers"], help="time one side alone")
    parser.add_argument("--timeout", type=float, default=600, help="seconds allowed for one run (default: 600)")
    parser.add_argument("--prepare", action="store_true", help="generate the data and calibrate, but time nothing")
    parser.add_argument("--list", action="store_true", help="name the groups and cases")
    return parser


def main() -> int:
    parser = _parser()
    args = parser.parse_args()
    if args.list:
        for group, cases in GROUPS.items():
            print(group, *(f"  {case.name:20}{case.title}" for case in cases), sep="\n")
        return 0
    try:
        cases = select(args.names)
    except KeyError as error:
        parser.error(f"there is no case or group {error}; --list names them")

    libraries = ", ".join(f"{name} {version(name)}" for name in ("pyarrow", "polars", "duckdb"))
    print(f"{format_size(args.size)} of input, {os.cpu_count()} cores, Python {platform.python_version()}, {libraries}")
    DATA.mkdir(exist_ok=True)
    summary, all_sound = [], True
    for case in cases:
        with tempfile.TemporaryDirectory(prefix="output-", dir=DATA) as folder:
            trial = case.build(Setting(args.size, Path(folder), with_peers=args.only != "reducer"))
            if not args.prepare:
                lines, sound = _time(case, trial, args)
                summary += lines
                all_sound &= sound
    if summary:
        print(f"\n### Summary\n\n{table(summary)}")
    return 0 if all_sound else 1


if __name__ == "__main__":
    sys.exit(main())
