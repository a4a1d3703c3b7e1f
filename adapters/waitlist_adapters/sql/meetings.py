"""Storing and reading meetings. They name a run, and so hold nothing about a patient."""

import json
from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from waitlist.domain.ledger import Meeting, Stamp
from waitlist_adapters.sql import chain
from waitlist_adapters.sql.tables import MEETING, meetings, runs

_ALL = chain.stamped(MEETING, meetings, runs.c.on_date).join(runs, runs.c.id == meetings.c.run)


def add_meeting(
    connection: sa.Connection, run_id: int, rules: Mapping[str, Any], stamp: Stamp
) -> Meeting:
    chain.append(connection, MEETING, stamp, {"run": run_id, "rules": json.dumps(rules)})
    return read_meetings(connection)[-1]


def read_meetings(connection: sa.Connection) -> list[Meeting]:
    return [
        Meeting(
            id=row.id,
            on=row.on_date,
            run_id=row.run,
            rules=json.loads(row.rules),
            stamp=chain.stamp_of(row),
        )
        for row in connection.execute(_ALL)
    ]
