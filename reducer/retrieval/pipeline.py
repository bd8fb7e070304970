"""`beir`, from end to end: layout, queries, negatives, what must fit, filler, manifest."""

import hashlib
import os
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import numpy as np

from reducer import quantities as q
from reducer.budget.fitting import SolverFactory
from reducer.budget.solver import Solver
from reducer.errors import DataError, SizeError, io_errors, opt
from reducer.folders.layout import CARD
from reducer.manifest import FileRecord
from reducer.options import ReadOptions, path_argument
from reducer.ownership import EarlierRun
from reducer.reading.dataset import Dataset, OnProgress, scratch_for
from reducer.retrieval.card import reduced_card
from reducer.retrieval.core import Choice, Core, NoRoom
from reducer.retrieval.filling import fill_corpus
from reducer.retrieval.layout import layout_of
from reducer.retrieval.manifest import MANIFEST_NAME, BeirManifest
from reducer.retrieval.options import DEFAULT_MEMORY, BeirOptions
from reducer.retrieval.parts import DOCUMENT_ID, QUERY_ID, ByQuery, Texts
from reducer.retrieval.qrels import Qrels
from reducer.retrieval.reporting import Reporter
from reducer.retrieval.tasks import THREAD_BYTES, Benchmark, Tasks, tasks_of
from reducer.runtime.resources import resources_for
from reducer.storage.drafts import Output
from reducer.storage.outputs import Outputs
from reducer.storage.places import nearest_folder

# Judgements are read with their header as a row, and with no guess at a title above it.
_AS_ROWS = ReadOptions.parse({"no_header": True, "skip_rows": 0})
# JSONL is split into lines, and under `skip` none is parsed until it is asked for.
_AS_LINES = ReadOptions.parse({"from": "jsonl", "on_error": "skip"})
# Bounds on a manifest's size, apart from the inputs that it lists.
_LEAST_MANIFEST_BYTES, _MOST_MANIFEST_BYTES = 1500, 4000


def beir(
    folder: str | os.PathLike[str],
    output: str | os.PathLike[str],
    *,
    on_progress: OnProgress | None = None,
    **options: Any,
) -> BeirManifest:
    """Write a smaller copy of the retrieval benchmark in `folder` to the folder `output`, and return its manifest.

    Keeps a sample of the queries, all that is judged for them, their hard negatives, and other documents up to the
    budget. Memory grows with queries times negatives and with the judgements, but not with the corpus. The options
    are the command's: `budget="250MB"`, `queries=1000`, `run=["bm25.trec"]`. Raises `ReducerError`, and then writes
    nothing.
    """
    folder, output = path_argument("folder", folder), path_argument("output", output)
    return write_benchmark(BeirOptions.parse(options), folder, output, on_progress, _fit)


def write_benchmark(
    plan: BeirOptions,
    folder: str,
    output: str,
    on_progress: OnProgress | None,
    fit: Callable[[Fitting], tuple[BeirManifest, bytes]],
    only: Collection[str] | None = None,
) -> BeirManifest:
    """`fit` decides how much is kept, and gives the manifest with the text to store for it.

    A replay gives the names of the files that were written as `only`.
    """
    limits = resources_for(plan.memory or q.size(DEFAULT_MEMORY), plan.threads)._replace(tuning=plan.tuning)
    # Each thread leaves as much again for the lists of negatives.
    limits = limits._replace(threads=max(min(limits.threads, limits.spare_bytes // (2 * THREAD_BYTES)), 1))
    with io_errors(), _without_foreign_advice():
        layout = layout_of(folder, plan.split)
        layout = layout if only is None else layout.only(only)
        scratch = scratch_for(plan.temp_dir, nearest_folder(output))
        opened = partial(Dataset.of, resources=limits, scratch=scratch, on_progress=on_progress)
        runs = [opened(run, _AS_LINES) for run in plan.run]
        documents, questions = (opened(files.paths, ReadOptions()) for files in (layout.corpus, layout.queries))
        judgements = opened(layout.qrels.paths, _AS_ROWS)
        further = [(opened(files.paths, ReadOptions()), files.name) for files in layout.by_query]
        copies = [(opened(files.paths, _AS_ROWS), files.name) for files in layout.qrels_copies]
        datasets = documents, questions, judgements, *(dataset for dataset, _ in further + copies), *runs
        inputs = [source.input for dataset in datasets for source in dataset.sources]
        with Outputs(scratch, inputs, plan.force, plan.dry_run) as outputs:
            target = outputs.add_folder(output, _foreign_file)
            # The small files first, so that a fault in them shows at once.
            qrels = Qrels(judgements, layout.qrels.name)
            queries = Texts(questions, layout.queries.name, QUERY_ID)
            others = [ByQuery(*each) for each in further], [Qrels(*each) for each in copies]
            benchmark = Benchmark(Texts(documents, layout.corpus.name, DOCUMENT_ID), queries, qrels, *others)
            tasks = tasks_of(benchmark, runs, plan)
            files = [target.add(part.name) for part in benchmark.parts]
            card = reduced_card(layout, [part.name for part in benchmark.parts])
            if card.text:
                target.add(CARD).write_all([card.text])
            reporter = Reporter(benchmark, layout, runs, tasks, plan, target, card)
            manifest, text = fit(Fitting(benchmark, tasks, plan, files, reporter, card.text))
            target.add(MANIFEST_NAME).write_all([text])
            outputs.publish()
    return manifest


def _foreign_file(folder: str) -> str | None:
    return EarlierRun([os.path.join(folder, MANIFEST_NAME)], BeirManifest).foreign_file(folder)


class Fitting:
    def __init__(
        self,
        benchmark: Benchmark,
        tasks: Tasks,
        plan: BeirOptions,
        outputs: list[Output],
        reporter: Reporter,
        card: bytes,
    ) -> None:
        self._benchmark, self._tasks, self._outputs, self.plan, self.reporter = (
            benchmark,
            tasks,
            outputs,
            plan,
            reporter,
        )
        self._cards = [FileRecord(CARD, 0, len(card), hashlib.sha256(card).hexdigest())] if card else []
        self.core = Core(benchmark, tasks, plan.budget or np.inf, len(card))

    def write(self, choice: Choice, room: float, solver: SolverFactory = Solver) -> BeirManifest:
        """The parts and the card, in `room` bytes."""
        benchmark, tasks, core, outputs = self._benchmark, self._tasks, self.core, self._outputs
        keys, files = core.keys(choice), []
        for part, held, own, output in list(zip(benchmark.parts, core.held, keys.of(benchmark), outputs, strict=True))[
            1:
        ]:
            encoded = held.encode(own)
            assert encoded.draft
            output.take(encoded.draft)
            files.append(FileRecord(part.name, held.rows(own), int(encoded.bytes), encoded.sha256))
        negatives = tasks.negatives["document"][np.isin(tasks.negatives["query"], choice.numbers)]
        files += self._cards
        room -= sum(file.bytes for file in files)
        filled = fill_corpus(benchmark.corpus, keys.corpus, negatives, self.plan.seed, room, solver)
        rows, (encoded,) = int(filled.solution.rows.sum()), filled.solution.measured.files
        assert encoded.draft
        outputs[0].take(encoded.draft)
        files.insert(0, FileRecord(benchmark.corpus.name, rows, int(encoded.bytes), encoded.sha256))
        return self.reporter.manifest(choice, filled, files)


def _fit(fitting: Fitting) -> tuple[BeirManifest, bytes]:
    """The manifest's size is known only afterwards, so if it outgrows its room, try again."""
    plan, core, reporter = fitting.plan, fitting.core, fitting.reporter
    budget, manifest_bytes = plan.budget or np.inf, _LEAST_MANIFEST_BYTES + reporter.listing_bytes
    # The room comes in steps, so that the length of a path in the manifest seldom changes what is kept.
    step = int(np.clip(budget / 200, 1, 1 << 14))
    while True:
        room = budget - -(-manifest_bytes // step) * step
        try:
            choice = core.choose(room)
        except NoRoom as needs:
            enough = int((needs.args[0] + _MOST_MANIFEST_BYTES + reporter.listing_bytes) * 1.006)
            raise SizeError(
                f"Not even one query fits in {plan.budget:,} bytes: with its judged documents the smallest takes "
                f"{needs.args[0]:,.0f}, and the manifest needs room too.",
                f"Pass {opt('budget', enough)} or more (in bytes).",
            ) from None
        manifest = fitting.write(choice, room)
        if manifest.bytes_out <= budget:
            return manifest, manifest.to_json()
        manifest_bytes = len(manifest.to_json())


@contextmanager
def _without_foreign_advice() -> Iterator[None]:
    """The readers' errors suggest options of `stream`, which this command does not have."""
    try:
        yield
    except DataError as error:
        foreign = error.remedy_options - BeirOptions.declared().keys()
        if not foreign:
            raise
        remedy = "Save the file as UTF-8." if "encoding" in foreign else "Fix or remove the record."
        raise DataError(error.texts[0], remedy) from None
