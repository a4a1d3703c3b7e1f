"""What is recorded about a trained model, and the form in which it is stored."""

import base64
import zlib
from collections.abc import Mapping
from datetime import date
from typing import Any, Self

import attrs
import numpy as np

from waitlist.domain.table import Bools, Ints

#: A model and its exported card say nothing of a smaller group, which could identify a patient.
FEWEST_PATIENTS = 5
#: The counts of the training data that a card's `data` holds.
COUNTS = ("listings", "patients", "deaths", "transplants", "living_donors", "other_removals")


@attrs.frozen(kw_only=True)
class ModelCard:
    """How a model was made and how well it did. It holds no patient's identifier or values."""

    backend: str
    features: tuple[str, ...]
    causes: int
    #: The last day that the model can forecast.
    horizon: int
    simulated: bool
    #: The last day of the training data.
    trained_until: date
    cohort: str | None = None
    seed: int = 0
    settings: Mapping[str, Any] = attrs.field(factory=dict)
    data: Mapping[str, Any] = attrs.field(factory=dict)
    validation: Mapping[str, Any] = attrs.field(factory=dict)
    #: The number of the model that this one recalibrates.
    parent: int | None = None
    #: The `packed_keys` of the listings in this store that it learned from; None if not recorded.
    trained_on: str | None = attrs.field(default=None, repr=False)

    def keys_seen(self) -> Ints:
        """The keys that `trained_on` holds."""
        bits = zlib.decompress(base64.b64decode(self.trained_on)) if self.trained_on else b""
        return np.flatnonzero(np.unpackbits(np.frombuffer(bits, np.uint8)))

    def saw(self, keys: Ints) -> Bools:
        """Which of these listings the model may have learned from."""
        if self.trained_on is None:
            return np.full(len(keys), not self.data.get("imported"))
        return np.isin(keys, self.keys_seen())

    def shareable(self) -> Self:
        """The card without this store's keys, and without any figure that rests on few patients."""
        data = {n: value for n, value in self.data.items() if not (n in COUNTS and _few(value))}
        # A model's summary counts each kind of donor, so the total would give away a rare kind.
        living = self.data.get("living_donors", 0)
        if _few(living) or _few(self.data.get("transplants", 0) - living):
            data.pop("transplants", None)
        if after := data.get("after_transplant"):
            shown = {n: v for n, v in after.items() if not (isinstance(v, int) and _few(v))}
            data["after_transplant"] = _without_few(shown)
        validation = _without_few(self.validation)
        return attrs.evolve(self, data=data, validation=validation, trained_on=None)


def _few(count: int) -> bool:
    return 0 < count < FEWEST_PATIENTS


def _without_few(validation: Mapping[str, Any]) -> dict[str, Any]:
    shown = dict(validation)
    if "figures" in shown:
        shown["figures"] = [f for f in shown["figures"] if not _few(f.get("listings", f["events"]))]
    if "parent" in shown:
        shown["parent"] = _without_few(shown["parent"])
    return shown


def packed_keys(keys: Ints) -> str:
    """A set of the store's listing keys as short text."""
    return base64.b64encode(zlib.compress(np.packbits(np.bincount(keys) > 0).tobytes())).decode()


@attrs.frozen
class SavedModel:
    """A card with the safetensors bytes from which its model is rebuilt."""

    card: ModelCard
    weights: bytes = attrs.field(repr=False)
