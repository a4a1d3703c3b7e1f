"""Storing and reading models, and which of them is current."""

import json
from functools import cache
from typing import Any

import attrs
import sqlalchemy as sa

from waitlist.domain.errors import NotFound, StoreError
from waitlist.domain.ledger import Activation, ModelEntry, Stamp
from waitlist.domain.model_card import ModelCard, SavedModel
from waitlist_adapters.sql import bulk, chain
from waitlist_adapters.sql.tables import ACTIVATION, MODEL, activations, ledger, models

_CURRENT = sa.select(activations.c.model).order_by(activations.c.id.desc()).limit(1)
_HASH = sa.select(ledger.c.number, ledger.c.hash).where(
    ledger.c.kind == MODEL.name,
    ledger.c.number
    == sa.func.coalesce(sa.bindparam("number", type_=sa.Integer), _CURRENT.scalar_subquery()),
)


def add_model(connection: sa.Connection, saved: SavedModel, stamp: Stamp) -> int:
    card = json.dumps(attrs.asdict(saved.card), default=str)
    return chain.append(connection, MODEL, stamp, {"card": card, "weights": saved.weights})


def read_model(connection: sa.Connection, model_id: int) -> SavedModel:
    _require(connection, model_id)
    row = connection.execute(sa.select(models).where(models.c.id == model_id)).first()
    if row is None or not chain.is_intact(connection, MODEL, row._asdict()):
        raise StoreError(
            f"Model {model_id} was altered after it was stored; run: waitlist audit verify"
        )
    return SavedModel(_card(row.card), row.weights)


def read_entries(connection: sa.Connection) -> list[ModelEntry]:
    current = current_id(connection)
    return [
        ModelEntry(
            id=row.id, card=_card(row.card), current=row.id == current, stamp=chain.stamp_of(row)
        )
        for row in connection.execute(chain.stamped(MODEL, models.c.id, models.c.card))
    ]


def current_id(connection: sa.Connection) -> int | None:
    return connection.scalar(_CURRENT)


def read_hash(connection: sa.Connection, model_id: int | None) -> tuple[int, str] | None:
    if model_id is not None:
        _require(connection, model_id)
    found = bulk.execute(connection, _HASH, number=model_id)
    return (found[0].number, found[0].hash) if found else None


def read_activations(connection: sa.Connection) -> list[Activation]:
    rows = connection.execute(chain.stamped(ACTIVATION, activations.c.model))
    return [Activation(row.model, chain.stamp_of(row)) for row in rows]


def make_current(connection: sa.Connection, model_id: int, stamp: Stamp) -> None:
    _require(connection, model_id)
    if model_id != current_id(connection):
        chain.append(connection, ACTIVATION, stamp, {"model": int(model_id)})


def _require(connection: sa.Connection, model_id: int) -> None:
    if not 1 <= model_id <= chain.last_number(connection, MODEL):
        raise NotFound(f"There is no model {model_id}; `waitlist models list` shows those stored.")


def _card(text: str) -> ModelCard:
    card: ModelCard = _converter().loads(text, ModelCard)
    return card


@cache
def _converter() -> Any:
    import cattrs.preconf.json  # only now, as most commands read no card

    return cattrs.preconf.json.make_converter()
