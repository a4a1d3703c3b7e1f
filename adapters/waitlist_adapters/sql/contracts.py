"""The versions of each source's contract, which are kept in the headers of batches."""

import json
from functools import lru_cache

import sqlalchemy as sa

from waitlist.domain.contract import Contract
from waitlist_adapters.sql import bulk
from waitlist_adapters.sql.tables import LATEST, batches

_CHANGED = (batches.c.source == sa.bindparam("source")) & batches.c.contract.is_not(None)
_IN_FORCE = (
    sa.select(batches.c.contract)
    .where(_CHANGED, batches.c.id <= sa.bindparam("batch"))
    .order_by(batches.c.id.desc())
    .limit(1)
)


def write_contract(contract: Contract) -> str:
    return json.dumps(contract.as_document(), default=str)


def read_contract(connection: sa.Connection, source: str, batch: int | None = None) -> Contract:
    """As it was after `batch`, or else as it is."""
    last = LATEST if batch is None else max(0, min(batch, LATEST))
    return _contract_in(bulk.scalar(connection, _IN_FORCE, source=source, batch=last) or "{}")


@lru_cache(maxsize=8)
def _contract_in(document: str) -> Contract:
    return Contract.of(json.loads(document))
