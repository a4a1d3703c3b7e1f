"""The views through which host software reads forecasts. Their columns never change."""

_SLOTS = dict(enumerate("abcd", start=1))


def _by_slot(otherwise: str, column: str) -> str:
    cases = " ".join(f"WHEN {n} THEN {column}_{slot}" for n, slot in _SLOTS.items())
    return f"CASE s.n {cases} ELSE {otherwise} END"


def _chance(outcome: str) -> str:
    return _by_slot(f"c.{outcome}", f"f.{outcome}")


_DAY = _by_slot("c.day", "r.day")
_LEFT_OVER = (
    f"1 - {_chance('death')} - coalesce({_chance('transplant')}, 0) "
    f"- coalesce({_chance('other')}, 0)"
)
_SHOWN = f"""
    SELECT f.run AS run_id, r.on_date, r.model AS model_id, r.in_sample,
           l.key AS listing_key, l.source, l.listing_id,
           b.bilirubin, b.inr, b.creatinine, b.sodium, b.albumin, b.dialysis, b.active,
           f.lab_age, b.meld, b.meld_na, b.meld3, b.meld3_no_albumin, b.flags,
           {_DAY} AS within_days,
           {_chance("death")} AS death,
           {_chance("transplant")} AS transplant,
           {_chance("deceased_donor")} AS deceased_donor,
           {_chance("other")} AS other,
           CASE WHEN s.n = 0 THEN c.waiting WHEN {_LEFT_OVER} < 0 THEN 0 ELSE {_LEFT_OVER} END
               AS waiting,
           {_chance("death_without_transplant")} AS death_without_transplant
"""
_JOINED = f"""
    JOIN waitlist_runs r ON r.id = f.run
    JOIN waitlist_listings l ON l.key = f.key
    JOIN waitlist_forecasts b ON b.run = coalesce(f.base, f.run) AND b.key = f.key
    CROSS JOIN (SELECT 0 AS n {" ".join(f"UNION ALL SELECT {n}" for n in _SLOTS)}) s
    LEFT JOIN waitlist_chances c ON s.n = 0 AND c.run = f.run AND c.key = f.key
    WHERE {_DAY} IS NOT NULL
"""

VIEWS = {
    "waitlist_past_forecasts": f"{_SHOWN} FROM waitlist_forecasts f {_JOINED}",
    "waitlist_current_forecasts": f"""
        {_SHOWN} FROM waitlist_listing_facts facts CROSS JOIN waitlist_forecasts f {_JOINED}
        AND facts.removed_on IS NULL
        AND facts.batch = (
            SELECT max(v.batch) FROM waitlist_listing_facts v WHERE v.key = facts.key
        )
        AND f.key = facts.key
        AND f.run = (
            SELECT g.run FROM waitlist_forecasts g JOIN waitlist_runs made ON made.id = g.run
            WHERE g.key = facts.key AND made.look_back IS NOT TRUE
            ORDER BY made.on_date DESC, made.batch DESC, made.id DESC LIMIT 1
        )
    """,
}
