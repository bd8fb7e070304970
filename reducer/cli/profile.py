"""reducer profile"""

from typing import TYPE_CHECKING, Annotated, Any

from reducer.cli.declare import Argument, Json, Quiet, with_options
from reducer.cli.report import check_stdout, lines_of, print_json
from reducer.cli.terminal import progress_bar, say
from reducer.profiling.options import VERY_LARGE_BYTES, ProfileOptions
from reducer.quantities import readable_size

if TYPE_CHECKING:
    from reducer.reading.dataset import OnProgress, Progress

Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Files, folders, globs or URLs; - is stdin.")]


@with_options(ProfileOptions)
def command(inputs: Inputs, json: Json = False, quiet: Quiet = False, **options: Any) -> None:
    """Show what is in the data, and which command to run.

    One pass checks every record. Memory stays under --memory whatever the input's size, so on large inputs distinct
    counts and quantiles are estimates, marked ~.

    \b
    reducer profile in.jsonl
    reducer profile shards/ --budget 100MB --embedding-dim 1024 --html profile.html
    reducer profile huge/ --skim 1%
    """
    from reducer.profiling.profile import profile
    from reducer.profiling.report import report_of

    check_stdout(json, options)
    with progress_bar(quiet) as on_progress:
        result = profile(
            inputs, on_progress=on_progress if quiet or options["skim"] else _suggesting_a_skim(on_progress), **options
        )
    if json:
        print_json(result)
    if not quiet:
        say(*lines_of(report_of(result)))


def _suggesting_a_skim(draw: OnProgress | None) -> OnProgress:
    """As the reading starts, while there is still time to save."""
    started = False

    def report(progress: Progress) -> None:
        nonlocal started
        if not started and (progress.total_bytes or 0) >= VERY_LARGE_BYTES:
            say(f"This reads all {readable_size(progress.total_bytes or 0)}. --skim 1% would read a hundredth of it.")
        started = True
        if draw:
            draw(progress)

    return report
