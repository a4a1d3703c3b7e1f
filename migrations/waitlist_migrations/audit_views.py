"""The views through which auditors read the record. Format 0003 made them, so they never change.

The two databases open JSON and write dates in different ways, and the rest of each view is shared.
No alias is used twice in a view, as PostgreSQL would rename it and the audit would see a change.
"""

from collections.abc import Callable
from typing import NamedTuple

#: Where each value stands in a row of `waitlist_updates.numbers`.
_DATE, _SECOND, _DRAW = 0, 1, 2
_LABS = {"bilirubin": 3, "inr": 4, "creatinine": 5, "sodium": 6, "albumin": 7}
#: The same for `numbers` and `texts` in `waitlist_listing_facts`.
_AGE, _BIRTH_DATE = 0, 1
_TEXTS = {"sex": 0, "blood_type": 2, "diagnosis": 3, "centre": 9, "outcome": 11}


class _Dialect(NamedTuple):
    #: A table with a row for each element of a JSON array, which it calls `value`.
    elements: Callable[[str], str]
    #: An element of a JSON array, or a member of an object, given as text.
    member: Callable[[str, int | str], str]
    #: The date of a day number, and the time of a second of the day.
    date: Callable[[str], str]
    time: Callable[[str], str]
    differs: str


def _sqlite_member(json: str, place: int | str) -> str:
    return f"json_extract({json}, '{f'$[{place}]' if isinstance(place, int) else f'$.{place}'}')"


_DIALECTS = {
    "sqlite": _Dialect(
        elements=lambda json: f"json_each({json})",
        member=_sqlite_member,
        date=lambda day: f"date({day} * 86400, 'unixepoch')",
        time=lambda second: f"CASE WHEN {second} >= 0 THEN time({second}, 'unixepoch') END",
        differs="IS NOT",
    ),
    "postgresql": _Dialect(
        elements=lambda json: f"jsonb_array_elements(CAST({json} AS jsonb))",
        member=lambda json, place: f"(CAST({json} AS jsonb) ->> {place!r})",
        date=lambda day: f"DATE '1970-01-01' + {day}",
        time=lambda second: (
            f"CASE WHEN {second} >= 0 THEN TIME '00:00' + {second} * INTERVAL '1 second' END"
        ),
        differs="IS DISTINCT FROM",
    ),
}


def views(dialect: str) -> dict[str, str]:
    """The query of each view by its name, each after the views that it reads."""
    sql = _DIALECTS[dialect]
    return {
        "waitlist_listing_versions": _listing_versions(sql),
        "waitlist_current_listings": """
            SELECT source, listing_id, listing_key, patient_id, listed_on, removed_on, outcome,
                   died_on, birth_date, age, sex, blood_type, diagnosis, centre
            FROM waitlist_listing_versions WHERE replaced_in IS NULL AND merged_into IS NULL
        """,
        "waitlist_result_versions": _result_versions(sql),
        "waitlist_current_results": _current_results(sql),
        "waitlist_current_events": _current_events(sql),
        "waitlist_changes": _changes(sql),
        "waitlist_forecast_runs": """
            SELECT r.id AS run_id, r.on_date, r.model AS model_id, r.batch,
                   g.made_by AS stored_by, g.made_at AS stored_at
            FROM waitlist_runs r JOIN waitlist_ledger g ON g.kind = 'run' AND g.number = r.id
        """,
    }


def _number(sql: _Dialect, json: str, place: int | str) -> str:
    return f"CAST({sql.member(json, place)} AS DOUBLE PRECISION)"


def _whole(sql: _Dialect, json: str, place: int | str) -> str:
    return f"CAST({_number(sql, json, place)} AS INTEGER)"


def _listing_versions(sql: _Dialect) -> str:
    numbers = sql.member("f.numbers", 0)
    texts = ", ".join(f"{sql.member('f.texts', at)} AS {name}" for name, at in _TEXTS.items())
    # A date in `extra` is a list that holds its day number.
    died_on = sql.member("f.extra", "died_on")
    return f"""
        SELECT l.source, l.listing_id, l.key AS listing_key, f.patient_id,
               {sql.date("f.listed_on")} AS listed_on,
               {sql.date("f.removed_on")} AS removed_on,
               CASE WHEN substr({died_on}, 1, 1) = '['
                   THEN {sql.date(_whole(sql, died_on, 0))} END AS died_on,
               {sql.date(_whole(sql, numbers, _BIRTH_DATE))} AS birth_date,
               {_number(sql, numbers, _AGE)} AS age,
               {texts},
               {_whole(sql, "f.extra", "merged_into")} AS merged_into,
               f.batch,
               (SELECT min(later.batch) FROM waitlist_listing_facts later
                WHERE later.key = f.key AND later.batch > f.batch) AS replaced_in
        FROM waitlist_listings l JOIN waitlist_listing_facts f ON f.key = l.key
    """


def _draws(sql: _Dialect) -> str:
    """Every version of each draw. Windows part by the listing's name, so that its index serves."""
    labs = ", ".join(f"{_number(sql, 'x.value', at)} AS {lab}" for lab, at in _LABS.items())
    return f"""
        SELECT l.source, l.listing_id, l.key, u.batch,
               {_whole(sql, "x.value", _DATE)} AS day_number,
               {_whole(sql, "x.value", _SECOND)} AS second_of_day,
               {_whole(sql, "x.value", _DRAW)} AS draw,
               {labs}
        FROM waitlist_listings l
        JOIN waitlist_updates u ON u.key = l.key
        CROSS JOIN {sql.elements("u.numbers")} x
    """


_DRAW_OF = "source, listing_id, key, day_number, second_of_day, draw"
_TESTS = " UNION ALL ".join(f"SELECT '{lab}' AS test" for lab in _LABS)
_VALUE = "CASE t.test {} END".format(" ".join(f"WHEN '{lab}' THEN d.{lab}" for lab in _LABS))


def _shown(sql: _Dialect) -> str:
    return f"""
        source, listing_id, key AS listing_key, {sql.date("day_number")} AS drawn_on,
        {sql.time("second_of_day")} AS drawn_at, draw, test
    """


def _result_versions(sql: _Dialect) -> str:
    in_turn = f"OVER (PARTITION BY {_DRAW_OF}, test ORDER BY batch)"
    return f"""
        SELECT {_shown(sql)}, value, batch, replaced_in
        FROM (
            SELECT {_DRAW_OF}, test, value, batch, lead(batch) {in_turn} AS replaced_in
            FROM (
                SELECT {_DRAW_OF}, test, batch, {_VALUE} AS value,
                       lag({_VALUE}) {in_turn} AS earlier
                FROM ({_draws(sql)}) d CROSS JOIN ({_TESTS}) t
            ) stored
            WHERE value {sql.differs} earlier
        ) changed
        WHERE value IS NOT NULL
    """


def _current_results(sql: _Dialect) -> str:
    return f"""
        SELECT {_shown(sql)}, {_VALUE} AS value
        FROM (
            SELECT stored.*, max(batch) OVER (PARTITION BY {_DRAW_OF}) AS last_batch
            FROM ({_draws(sql)} WHERE {_is_no_duplicate(sql)}) stored
        ) d CROSS JOIN ({_TESTS}) t
        WHERE batch = last_batch AND {_VALUE} IS NOT NULL
    """


def _is_no_duplicate(sql: _Dialect) -> str:
    return f"""
        (SELECT {sql.member("f.extra", "merged_into")} FROM waitlist_listing_facts f
         WHERE f.key = l.key ORDER BY f.batch DESC LIMIT 1) IS NULL
    """


def _current_events(sql: _Dialect) -> str:
    event = "kind, date, second, ends_on, ends_second, value, text, said_in"
    return f"""
        SELECT source, listing_id, key AS listing_key, kind,
               {sql.date("date")} AS starts_on, {sql.time("second")} AS starts_at,
               {sql.date("ends_on")} AS ends_on, {sql.time("ends_second")} AS ends_at,
               value, text, said_in AS batch
        FROM (
            SELECT source, listing_id, l.key, {event}, stands, e.batch,
                   max(e.batch) OVER (PARTITION BY source, listing_id, l.key, {event}) AS last_batch
            FROM waitlist_listings l JOIN waitlist_events e ON e.key = l.key
        ) stored
        WHERE batch = last_batch AND stands = 1
    """


def _changes(sql: _Dialect) -> str:
    """Who stored each batch that changed a listing, when and why."""
    touched = " UNION ".join(
        f"SELECT source, listing_id, l{n}.key, t{n}.batch "
        f"FROM waitlist_listings l{n} JOIN waitlist_{table} t{n} ON t{n}.key = l{n}.key"
        for n, table in enumerate(["listing_facts", "updates", "events"])
    )
    return f"""
        SELECT t.source, t.listing_id, t.key AS listing_key, t.batch, b.format,
               g.made_by AS stored_by, g.made_at AS stored_at,
               (SELECT min({sql.member("n.extra", "reason")}) FROM waitlist_notes n
                WHERE n.key = t.key AND n.batch = t.batch AND n.topic = 'reason') AS reason
        FROM ({touched}) t
        JOIN waitlist_batches b ON b.id = t.batch
        JOIN waitlist_ledger g ON g.kind = 'batch' AND g.number = t.batch
    """
