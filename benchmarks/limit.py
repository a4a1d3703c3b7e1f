"""The least error that any forecaster can have if it sees only the record.

The truth knows each candidate's hidden state, so part of every model's error cannot be removed.
To find how much, a recurrent network is taught the true risks, not the outcomes, of very many
waiting candidates at the same centres. It reads their raw updates as well as the features.
"""

import attrs
import numpy as np

from benchmarks.listing_rows import DAYS
from waitlist.domain.features import SEQUENCE, features_on, model_inputs
from waitlist.domain.fields import LABS
from waitlist.domain.history import History
from waitlist.domain.table import DATE, Table, days_between
from waitlist.record.unstored import history_of
from waitlist.research.simulation import SimulatedList, simulate
from waitlist_adapters.models.encoding import Encoding

OUTCOMES = ("death", "transplant", "death_without_transplant")
TAUGHT = 100_000
_UPDATES_READ = 24
_READ = (*LABS, "dialysis", "ascites", "encephalopathy", "karnofsky", "active", "exception")
_EPOCHS, _BATCH = 12, 512


def true_chances(simulated: SimulatedList, paths: int) -> np.ndarray:
    """Of everyone waiting on the last day, in the shape (rows, OUTCOMES, DAYS)."""
    death, deceased, _, living = simulated.incidence_at_end(DAYS, paths=paths).swapaxes(0, 1)
    untreated = simulated.incidence_at_end(DAYS, paths=paths, transplants=False)[:, 0]
    return np.stack([death, deceased + living, untreated], axis=1)


def waiting_now(simulated: SimulatedList) -> tuple[History, Table]:
    """The history and the features of everyone waiting on the last day."""
    history = history_of(simulated.extract).take(simulated.waiting)
    today = np.full(len(history), simulated.extract.extracted_on, DATE)
    return history, features_on(history, np.arange(len(history)), today, SEQUENCE)


def limit(simulated: SimulatedList) -> np.ndarray:
    """The best forecast that the record allows, in the shape of `true_chances`."""
    import torch
    from torch import nn

    listings = simulated.extract.listings
    settings = attrs.evolve(simulated.settings, centres=len(set(listings["centre"])))
    size = min(TAUGHT * len(listings) // len(simulated.waiting), 1_000_000)
    # The centres are drawn first, so the same seed gives the same ones to other people.
    many = simulate(
        size, seed=simulated.seed, until=simulated.extract.extracted_on, settings=settings
    )
    truth = torch.tensor(true_chances(many, paths=6), dtype=torch.float32).flatten(1)
    taught, asked = waiting_now(many), waiting_now(simulated)
    del many
    encoding = Encoding.fit(model_inputs(*taught), np.arange(len(truth)))
    x, new_x = (np.arcsinh(encoding.apply(features)) for _, features in (taught, asked))
    steps, new_steps = _updates(*taught), _updates(*asked)
    mean, scale = steps.mean(axis=(0, 1)), steps.std(axis=(0, 1)) + 1e-6
    x, new_x, steps, new_steps = (
        torch.tensor(each, dtype=torch.float32)
        for each in (x, new_x, (steps - mean) / scale, (new_steps - mean) / scale)
    )

    torch.manual_seed(0)
    reader = nn.GRU(steps.shape[2], 48, batch_first=True)
    head = nn.Sequential(
        *(nn.Linear(48 + x.shape[1], 128), nn.SiLU(), nn.Linear(128, 128), nn.SiLU()),
        nn.Linear(128, truth.shape[1]),
    )

    def logits(x: torch.Tensor, steps: torch.Tensor) -> torch.Tensor:
        return head(torch.cat([reader(steps)[1][0], x], dim=1))

    optimiser = torch.optim.AdamW([*reader.parameters(), *head.parameters()], weight_decay=0.05)
    batches = [rows for _ in range(_EPOCHS) for rows in torch.randperm(len(x)).split(_BATCH)]
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=len(batches))
    for rows in batches:
        optimiser.zero_grad()
        found = logits(x[rows], steps[rows])
        nn.functional.binary_cross_entropy_with_logits(found, truth[rows]).backward()
        optimiser.step()
        schedule.step()
    with torch.no_grad():
        return logits(new_x, new_steps).sigmoid().unflatten(1, (len(OUTCOMES), -1)).numpy()


def _updates(history: History, features: Table) -> np.ndarray:
    """Each listing's last updates, oldest first: values, which are given, the gap and the age."""
    updates = history.updates
    row = history.first_update[1:, None] - np.arange(_UPDATES_READ, 0, -1)
    own = row >= history.first_update[:-1, None]
    row = np.maximum(row, history.first_update[:-1, None])
    values = np.stack([(np.log if n in LABS else np.array)(updates[n]) for n in _READ], axis=1)
    values -= np.nanmean(values, axis=0)
    age = days_between(updates["date"][row], features["on"][:, None])
    timing = np.log1p(np.stack([age, -np.diff(age, prepend=age[:, :1])], axis=2))
    parts = [np.nan_to_num(values)[row], ~np.isnan(values)[row], timing]
    return np.concatenate(parts, axis=2, dtype=np.float32) * own[..., None]
