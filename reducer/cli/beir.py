"""reducer beir"""

from typing import TYPE_CHECKING, Annotated, Any

from reducer.cli.declare import Argument, Json, Quiet, with_options
from reducer.cli.report import print_json
from reducer.cli.terminal import progress_bar, say
from reducer.quantities import readable_size
from reducer.retrieval.options import BeirOptions

if TYPE_CHECKING:
    from reducer.retrieval.manifest import BeirManifest

Source = Annotated[str, Argument(metavar="DIR", help="A benchmark in the BEIR or MTEB layout.")]
Destination = Annotated[str, Argument(metavar="OUTDIR", help="The folder to write, in the same layout.")]


@with_options(BeirOptions)
def command(folder: Source, output: Destination, json: Json = False, quiet: Quiet = False, **options: Any) -> None:
    """Reduce a retrieval benchmark, keeping it valid.

    Keeps a sample of the queries, all their judgements and judged documents, their hard negatives, and other
    documents up to the budget. Memory grows with queries times negatives, not with the corpus.

    \b
    reducer beir nq/ nq-small/ --budget 250MB
    reducer beir msmarco/ small/ --split dev --queries 500 --run bm25.trec --run dense.trec
    """
    from reducer.retrieval.pipeline import beir

    with progress_bar(quiet) as on_progress:
        manifest = beir(folder, output, on_progress=on_progress, **options)
    if json:
        print_json(manifest)
    if not quiet:
        say(*summary(manifest, options["dry_run"]))


def summary(manifest: BeirManifest, dry_run: bool = False) -> list[str]:
    negatives, budget = manifest.negatives, manifest.budget_bytes
    each = f"{negatives.least:,} to {negatives.most:,} (mean {negatives.mean:,})"
    each = f"{negatives.most:,}" if negatives.least == negatives.most else each
    source = {"bm25": ", from BM25", "run": ", from --run"}.get(negatives.source, "")
    full = f" ({manifest.bytes_out / budget:.1%} of the budget)" if budget else ""
    lines = {
        "Queries": f"{manifest.queries:,} of {manifest.queries_in:,} (split {manifest.split}, seed {manifest.seed})",
        "Judgements": f"{manifest.judgements:,} of {manifest.judgements_in:,}",
        "Negatives": f"{each} a query{source}",
        "Documents": f"{manifest.rows_out:,} of {manifest.rows_in:,}: {manifest.judged_documents:,} judged, "
        f"{negatives.documents:,} only as negatives, {manifest.filler:,} filler",
        "Would be" if dry_run else "Wrote": f"{readable_size(manifest.bytes_out)}{full} in {manifest.output}",
        "SHA-256": manifest.output_sha256,
    }
    return [f"{label:<11}{text}" for label, text in lines.items()] + [f"Note: {note}" for note in manifest.notes]
