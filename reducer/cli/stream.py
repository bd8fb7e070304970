"""reducer stream"""

import sys
from typing import TYPE_CHECKING, Annotated, Any

from reducer.cli.declare import Argument, Json, Quiet, with_options
from reducer.cli.findings import findings_tables
from reducer.cli.terminal import progress_bar, say, table
from reducer.errors import UsageError, flag, opt
from reducer.options import StreamOptions
from reducer.quantities import readable_size

if TYPE_CHECKING:
    from reducer.manifest import Manifest

_MOST_SHOWN = 20
Paths = Annotated[
    list[str], Argument(metavar="INPUT... OUTPUT", help="Files, folders, globs or URLs; - is stdin or stdout.")
]


@with_options(StreamOptions)
def command(paths: Paths, json: Json = False, quiet: Quiet = False, **options: Any) -> None:
    """Reduce a dataset to a fair sample that fits a size.

    Memory stays under --memory whatever the input's size. Temporary disk is a few times the sample's uncompressed
    size. A COL may be a dotted path, such as meta.source. An OUTPUT that ends in / keeps the input's layout.

    \b
    reducer stream in.jsonl out.parquet --budget 250MB
    zcat dump.jsonl.gz | reducer stream - - --rows 200k | next-tool
    reducer stream dataset/ small/ --budget 100MB
    reducer stream shards/ out.jsonl --stratify label --min-per-stratum 100 --rows 5k
    """
    from reducer.pipeline import stream
    from reducer.storage.outputs import is_stdout

    *inputs, output = paths
    if not inputs:
        raise UsageError("OUTPUT is missing.", "Give reducer stream INPUT... OUTPUT, with - for stdout.")
    if json and is_stdout(output) and not options["dry_run"]:
        raise UsageError("--json and the data would both go to stdout.", f"Pass {opt('manifest', 'PATH')} instead.")
    with progress_bar(quiet) as on_progress:
        manifest = stream(inputs, output, on_progress=on_progress, **options)
    if json:
        sys.stdout.buffer.write(manifest.to_json())
        sys.stdout.flush()
    if not quiet:
        say(*summary(manifest, options["dry_run"]))


def summary(manifest: Manifest, dry_run: bool = False) -> list[str]:
    read = f", {readable_size(manifest.bytes_in)}" if manifest.bytes_in is not None else ""
    lines = [f"Read     {_rows(manifest.rows_in)}{read}"]
    if skim := manifest.skim:
        files = f" of {skim.files:,} files" * (len(manifest.inputs) > 1)
        lines = [
            f"Read     {_rows(manifest.rows_in)}, {readable_size(skim.bytes_read)}, in {skim.blocks:,} blocks{files}",
            f"Out of   about {_rows(skim.estimated_rows)}{read}",
        ]
    cleaned = {reason: count for reason, count in manifest.dropped.items() if reason != "not_sampled"}
    if cleaned:
        lines.append("Dropped  " + ", ".join(f"{count:,} {reason}" for reason, count in cleaned.items()))
    for sample in manifest.parts:
        lines.append(f"{'Would be' if dry_run else 'Wrote   '} {_size(sample, not manifest.splits)} in {sample.output}")
        if sample.bound_by and not manifest.splits:
            lines.append(f"Bound by {flag(sample.bound_by)}")
        lines.append(f"SHA-256  {sample.output_sha256}")
    if data := [file for file in manifest.files if file.rows]:
        shown = [(file.name, _rows(file.rows), readable_size(file.bytes)) for file in data[:_MOST_SHOWN]]
        more = [f"and {len(data) - len(shown):,} more files; the manifest lists all"] * (len(data) > len(shown))
        lines += [f"         {line}" for line in table(shown) + more]
    if manifest.splits:
        lines.append(f"In all   {_size(manifest, True)}")
        lines += [f"Bound by {flag(manifest.bound_by)}"] if manifest.bound_by else []
    if manifest.tokenizer:
        lines.append(f"Tokens   by {manifest.tokenizer.name}, {manifest.tokenizer.hash}")
    lines.append(f"Method   {'stratified ' * ('stratify' in manifest.options)}{manifest.method}, seed {manifest.seed}")
    lines += findings_tables(manifest)
    if manifest.strata:
        lines += ["", *_strata_table(manifest), ""]
    return lines + [f"Note: {note}" for note in manifest.notes]


def _size(sample: Manifest, with_fill: bool) -> str:
    text = f"{_rows(sample.rows_out)}, {readable_size(sample.bytes_out)}"
    if with_fill and sample.budget_bytes and ("budget" in sample.options or sample.bound_by == "budget"):
        given = "the" if "budget" in sample.options else "the default"
        text += f" ({sample.bytes_out / sample.budget_bytes:.1%} of {given} budget)"
    text += f", {readable_size(sample.loaded_bytes)} loaded" if sample.loaded_bytes is not None else ""
    text += f", {sample.tokens:,} tokens" if sample.tokens is not None else ""
    return text + "".join(f", {total:,.10g} {column}" for column, total in sample.sums.items())


def _rows(count: int) -> str:
    return f"{count:,} row{'s' * (count != 1)}"


def _strata_table(manifest: Manifest) -> list[str]:
    strata = manifest.strata
    rows_in, rows_out = manifest.rows_out + manifest.dropped.get("not_sampled", 0), max(manifest.rows_out, 1)
    rows = [
        (
            stratum.label,
            f"{stratum.rows_in:,}",
            f"{stratum.rows_in / rows_in:.2%}",
            f"{stratum.rows_out:,}",
            f"{stratum.rows_out / rows_out:.2%}",
            "-" if stratum.weight is None else f"{stratum.weight:,.2f}",
            *(
                []
                if stratum.tokens is None
                else [f"{stratum.tokens:,}", f"{stratum.tokens / max(manifest.tokens or 0, 1):.2%}"]
            ),
        )
        for stratum in strata[:_MOST_SHOWN]
    ]
    more = [f"and {len(strata) - len(rows):,} more strata; the manifest lists all"] * (len(strata) > len(rows))
    return (
        table(
            [
                (
                    "stratum",
                    "rows in",
                    "share",
                    "rows out",
                    "share",
                    "weight",
                    *["tokens", "share"] * (manifest.tokens is not None),
                ),
                *rows,
            ]
        )
        + more
    )
