"""Train on some patients and judge on the rest, on every core."""

import itertools
import os
import threading
import time
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any, TypeVar

from waitlist.domain.landmarks import TrainingRows
from waitlist.domain.ports.models import CompetingRiskModel
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.table import Ints

Result = TypeVar("Result")
Trainer = Callable[[TrainingRows], CompetingRiskModel]

#: As the fold to hold out, this holds out nobody.
NOBODY = -1

#: With fewer rows than this in all tasks together, starting processes costs more than it saves.
_WORTH_PROCESSES = 40_000
#: With more than this in one task, a copy for each process takes too much memory.
_MOST_TO_COPY = 400_000


def run_folds(
    trainers: Sequence[Trainer],
    rows: TrainingRows,
    fold: Ints,
    *,
    held_out: Iterable[int] | None = None,
    judge: Callable[[CompetingRiskModel, TrainingRows], Any] | None = None,
    progress: Progress = silent,
    label: str = "Training",
) -> list[list[Any]]:
    """By trainer and then by fold, the model trained without that fold.

    `fold` gives each row's fold, and `held_out` those to hold out in turn; by default all. With a
    `judge`, each model is replaced by what that says of it and the rows that it never saw.
    """
    numbers = list(range(fold.max() + 1) if held_out is None else held_out)
    tasks = [
        partial(_without_fold, trainer, rows, fold, number, judge)
        for trainer, number in itertools.product(trainers, numbers)
    ]
    results = in_parallel(tasks, len(rows) + len(rows.last_inputs), progress, label)
    return [results[at : at + len(numbers)] for at in range(0, len(results), len(numbers))]


def in_parallel(
    tasks: Sequence[Callable[[], Result]], rows_each: int, progress: Progress, label: str
) -> list[Result]:
    """Each task's result, in order. `joblib.parallel_config(n_jobs=...)` sets the cores to use."""
    import joblib

    worth_it = _WORTH_PROCESSES / (len(tasks) or 1) < rows_each <= _MOST_TO_COPY
    jobs = joblib.parallel.get_active_backend()[1] or (
        min(len(tasks), joblib.cpu_count()) if worth_it else 1
    )
    results: list[Result] = []
    progress(label, 0, len(tasks))
    # Without `max_nbytes=None`, joblib would hand large arrays of patients' data over as files.
    parallel = joblib.Parallel(
        jobs, return_as="generator", max_nbytes=None, initializer=_end_with, initargs=(os.getpid(),)
    )
    for result in parallel(joblib.delayed(task)() for task in tasks):
        results.append(result)
        progress(label, len(results), len(tasks))
    return results


def _end_with(parent: int) -> None:
    """A worker whose parent was killed would otherwise stay, with patients' data in its memory."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _without_fold(
    trainer: Trainer,
    rows: TrainingRows,
    fold: Ints,
    number: int,
    judge: Callable[[CompetingRiskModel, TrainingRows], Any] | None,
) -> Any:
    model = trainer(rows.take(fold != number))
    return judge(model, rows.take(fold == number)) if judge else model
