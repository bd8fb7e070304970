"""Find, outside the timing, the fraction at which a peer's output just fits the budget, and remember it."""

import json
import sys
from dataclasses import replace

from bench import DATA
from bench.measure import Command, measure
from bench.peers import AIM, Task, command_line
from bench.writers import whole_or_absent

FRACTIONS = DATA / "fractions.json"
ATTEMPTS = 6


def _known() -> dict[str, dict[str, float]]:
    return json.loads(FRACTIONS.read_text()) if FRACTIONS.exists() else {}


def _search(peer: str, task: Task, budget_bytes: int) -> float | None:
    """The first fraction that fills 99 to 100%, or failing that the largest that fitted; None if the peer fails."""
    fitted = []
    for _ in range(ATTEMPTS):
        run = measure(Command(peer, command_line(peer, task), task.outputs()))
        if run.failure:
            return None
        fill = run.output_bytes / budget_bytes
        if fill <= 1:
            fitted.append(task.fraction)
            if fill >= 0.99 or task.fraction == 1:
                break
        task = replace(task, fraction=min(1, task.fraction * AIM / max(fill, 0.01)))
    return max(fitted, default=task.fraction)


def calibrated(peer: str, task: Task, dataset: str, budget_bytes: int) -> Task:
    """The task with the right fraction. Tasks that name the same `dataset` and do the same job share one."""
    job = f"{dataset}, {task.method}, to {budget_bytes} bytes of {task.output_format}"
    fractions = _known().get(job, {})
    if peer not in fractions:
        print(f"Calibrating {peer}: {job}", file=sys.stderr)
        # Peers compress alike, so another's fraction is often right the first time.
        guess = next(iter(fractions.values()), task.fraction)
        fraction = _search(peer, replace(task, fraction=guess, piped=False), budget_bytes)
        if fraction is None:
            return replace(task, fraction=guess)  # The timed run will fail too, and show why.
        fractions[peer] = fraction
        with whole_or_absent(FRACTIONS) as partial:
            partial.write_text(json.dumps(_known() | {job: fractions}, indent=2))
    return replace(task, fraction=fractions[peer])
