"""Train on this centre's rows together with the models that other centres have exported."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from waitlist.application.models import database_id, read_export, source_of
from waitlist.application.training.plan import TrainingPlan
from waitlist.application.training.train import train
from waitlist.domain.errors import InvalidValue
from waitlist.domain.history import History
from waitlist.domain.ledger import ModelEntry
from waitlist.domain.model_card import ModelCard
from waitlist.domain.ports.models import Backends, Poolable
from waitlist.domain.ports.progress import Progress, silent
from waitlist.domain.ports.store import Store


class _File(NamedTuple):
    path: Path
    card: ModelCard
    model: Poolable


def pool(
    store: Store,
    backends: Backends,
    history: History,
    paths: Sequence[Path],
    *,
    cohort: str | None = None,
    seed: int = 0,
    current: bool = True,
    progress: Progress = silent,
) -> ModelEntry:
    """Train, validate and store a pooled model. Its card names each file, used or passed over."""
    files = [_read(backends, path, history) for path in dict.fromkeys(paths)]
    used, passed_over = _each_centre_once(files, database_id(store))
    if not used:
        raise InvalidValue(
            "there is nothing to pool; give a file that another centre wrote with "
            "`waitlist models export`"
        )
    return train(
        store,
        backends,
        history,
        TrainingPlan(seed=seed, sources=tuple(file.model for file in used)),
        cohort=cohort,
        current=current,
        notes={
            "sources": [source_of(file.path, file.card) for file in used],
            "passed_over": passed_over,
        },
        progress=progress,
    )


def _read(backends: Backends, path: Path, history: History) -> _File:
    saved = read_export(backends, path)
    model = backends.load(saved.weights)
    if not isinstance(model, Poolable):
        raise InvalidValue(
            f"{path} cannot be pooled, as it holds no summary of its training rows; ask its centre "
            "to run `waitlist train` with the default model of this version, and export that"
        )
    if saved.card.simulated and len(history) and not history.simulated:
        raise InvalidValue(
            f"{path} was trained on simulated listings, so it cannot be pooled with real ones"
        )
    return _File(path, saved.card, model)


def _each_centre_once(files: list[_File], ours: str | None) -> tuple[list[_File], dict[str, str]]:
    """The newest file of each other database, and by name why each of the rest is passed over."""
    used: list[_File] = []
    passed_over = {}
    for file in sorted(files, key=_newest_first):
        same = [earlier for earlier in used if _share_patients(earlier, file)]
        if ours and file.card.data.get("database") == ours:
            passed_over[file.path.name] = "it is this centre's own, whose rows are used instead"
        elif same:
            passed_over[file.path.name] = f"its patients are counted in {same[0].path.name}"
        else:
            used.append(file)
    return sorted(used, key=lambda file: file.path.name), passed_over


def _newest_first(file: _File) -> tuple[int, int, str]:
    card = file.card
    return -card.trained_until.toordinal(), -card.data.get("listings", 0), file.model.fingerprint()


def _share_patients(one: _File, other: _File) -> bool:
    same_database = one.card.data.get("database") == other.card.data.get("database")
    return same_database or one.model.fingerprint() == other.model.fingerprint()
