"""The values of the team's views in words, for the tables that a browser or a terminal draws."""

import re
from collections.abc import Callable, Mapping
from functools import cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any

import attrs
import numpy as np
from markupsafe import Markup

from waitlist.application.review.candidate import CandidateDetails
from waitlist.domain.extract import TYPED
from waitlist.domain.features import made_from
from waitlist.domain.fields import FIELDS, LABS, SI_PER_US_UNIT, kept, recorded
from waitlist.domain.ledger import Batch
from waitlist.domain.review.explanation import EARLIER_LABS, LATEST_LABS, TIME
from waitlist.domain.scores import MELD_FAMILY, SCORES, Shown, scores_shown
from waitlist.domain.table import NUMBER, TEXT, Column, Table, Texts, is_missing
from waitlist.domain.vocabulary import OTHER_UNIT
from waitlist_adapters.reporting import benefit, labels
from waitlist_adapters.reporting.labels import in_sentence, in_words, label
from waitlist_adapters.reporting.numbers import number

if TYPE_CHECKING:
    from waitlist.application.review.audit_extract import AuditExtract

Row = dict[str, Any]

_SI_UNITS = {"umol/L": "µmol/L", "g/L": "g/L"}
_SIGNS = {-1.0: "<", 1.0: ">"}
_COLUMN_IN_FLAG = re.compile(r"\w+_\w+|\b(inr|bmi|hbv|hcv|hcc|female|karnofsky|era|active)\b")
_OF_THE_RUN = re.compile(r".*_\d+|batch|model_id")
_RECORDED = {*FIELDS, "days_waited", "lab_age"} - {"patient_id", "race", "referral"}
_SCENARIOS = {
    "": "The values on record",
    "bilirubin": "Bilirubin doubled, to {}",
    "creatinine": "Creatinine doubled, to {}",
    "inr": "INR 0.5 higher, at {}",
    "sodium": "Sodium 5 lower, at {}",
    "dialysis": "Dialysis",
    "active": "Status {}",
}
_MOST_CAUSES = 4
_JUMP = "MELD 3.0 went from {:g} to {:g}"
_UNANSWERED = "The model cannot say: it does not read this"
_CHANGES = {
    "new": "Listed",
    "inactivated": "Made inactive",
    "reactivated": "Made active again",
    "absent": "Absent from the export, with no removal",
    "back": "Back in the export",
    "status 1": "Given status 1",
    "status 1 ended": "Status 1 ended",
    "exception": "Granted an exception",
    "exception ended": "Exception ended",
}


@attrs.frozen(eq=False)
class Wording:
    """Words for values, with labs in the `units` of the centre."""

    units: Mapping[str, str]

    @property
    def si(self) -> bool:
        return any(self._factor(lab) != 1 for lab in LABS)

    @property
    def scores(self) -> list[str]:
        """The scores that a page shows beside MELD 3.0."""
        shown = scores_shown(Shown.ON_SI_PAGES if self.si else Shown.ON_PAGES)
        return [name for name in shown if name != "meld3"]

    @property
    def score_columns(self) -> list[tuple[str, str, str]]:
        """The columns of scores in a list: MELD 3.0, and any other that is not a form of MELD."""
        names = ["meld3", *(name for name in self.scores if name not in MELD_FAMILY)]
        return [(name, label(name), "whole") for name in names]

    @property
    def chief_score_columns(self) -> list[tuple[str, str, str]]:
        """The columns of scores in a list that has little room."""
        return [(name, label(name), "whole") for name in scores_shown(Shown.EVERYWHERE)]

    def unit(self, name: str) -> str:
        return _SI_UNITS[self.units[name]] if self._factor(name) != 1 else labels.unit(name)

    def value(self, value: Any, name: str, bound: float | None = None, digits: int = 3) -> str:
        """A value with its sign and unit, to `digits` significant figures or a whole number."""
        if isinstance(value, float):
            value = float(np.floor(value)) if name == "age" else value * self._factor(name)
            value = float(f"{value:.{digits}g}" if abs(value) < 10**digits else round(value, 0))
        words = f"{value:,g} {self.unit(name)}" if value and self._factor(name) != 1 else None
        return _SIGNS.get(bound or 0, "") + (words or in_words(value, name))

    def roster(self, rows: Table, causes: Table | None = None) -> Table:
        """Any view's rows, with the columns that only a page has. `causes` are those of a rise."""
        more: dict[str, Column] = {
            "diagnosis": _each(rows, ["diagnosis"], _diagnosis),
            "flags": _each(rows, ["flags"], lambda text: flags(text or "")),
            "status_words": _each(rows, ["status", "priority", "absent"], _status),
            "ending": _each(rows, ["outcome"], lambda code: code and in_words(code, "outcome")),
            "differs": _each(rows, ["above_meld3"], _difference),
            "decision": _each(rows, ["decision"], lambda text: text or "undecided"),
        }
        if "needs_decision" in rows:
            more["settled"] = (rows["referral"] != "") & ~rows["needs_decision"]
        if causes is not None:
            more["why"] = self._why_rising(rows, causes)
        if "change" in rows:
            more["why"] = _each(rows, ["change", "outcome"], _why_changed)
            gone = _each(rows, ["change"], lambda change: "removed" in change).astype(bool)
            more |= {"gone": gone, "status_words": np.where(gone, "", more["status_words"])}
        return rows.assign(**more)

    def explanations(self, found: CandidateDetails) -> dict[str, Table]:
        """The tables of a candidate that name inputs. Rows that would read as no change are cut."""
        drivers, moves = self._drivers(found.drivers), self._named(found.moves, "before", "now")
        return {
            "drivers": drivers.take(drivers["value"] != drivers["typical"]),
            "moves": moves.take(moves["before"] != moves["now"]),
            "scenarios": self._scenarios(found.scenarios),
            "sources": self._sources(found),
        }

    def candidates(self, found: CandidateDetails) -> dict[str, Table]:
        """Every table of the candidates' pages."""
        summary, death = self.roster(found.summary), f"death_{found.day}"
        published = f"meld3_risk_{found.day}" if found.model_id else "death_without_transplant_90"
        lacking_without_a_model = [f"{death}_before", f"{death}_at_decision", published]
        summary = summary.completed(dict.fromkeys(lacking_without_a_model, NUMBER))
        summary = summary.assign(
            death_before=summary[f"{death}_before"],
            death_at_decision=summary[f"{death}_at_decision"],
            published_risk=summary[published],
            overdue=np.where(summary["labs"] == "overdue", -summary["days_left"], np.nan),
        )
        made = _each(found.past, ["look_back"], lambda later: "afterwards" if later else None)
        return {
            **{
                name: rows
                for name, rows in found.tables.items()
                if name not in ("benefit", "courses")
            },
            **self.explanations(found),
            "summary": summary.assign(**benefit.slots(found).columns),
            "updates": self._updates(found.updates),
            "course": self._named(found.course, "value"),
            "past": found.past.drop("look_back").assign(made=made),
        }

    def edits(self, extract: "AuditExtract") -> Table:
        """The facts of an audit extract, as exact as they are stored."""
        facts = extract.facts

        def exact(name: str, value: Any, bound: float | None) -> str | None:
            return None if value is None else self.value(value, name, bound, digits=6)

        return facts.drop("bound", "was_bound").assign(
            value=_each(facts, ["field", "value", "bound"], exact),
            was=_each(facts, ["field", "was", "was_bound"], exact),
            origin=_each(facts, ["batch"], lambda number: origin(extract.batches[number])),
        )

    def changes_between(self, extract: "AuditExtract") -> dict[int, tuple[int, list[Row]]]:
        """For each run, the one before it and the `edits` that it saw and that one did not.

        A look-back is of another day, so it is neither compared nor compared with.
        """
        edits = list(self.edits(extract).records())

        def saw(run: Row, edit: Row) -> bool:
            return bool(edit["batch"] <= run["batch"] and (edit["date"] or run["on"]) <= run["on"])

        runs = [run for run in extract.forecasts if not run["look_back"]]
        return {
            run["run_id"]: (last["run_id"], [e for e in edits if saw(run, e) and not saw(last, e)])
            for last, run in pairwise(runs)
        }

    def forecast_inputs(self, extract: "AuditExtract") -> list[tuple[Row, Row, Row]]:
        """Each forecast, with the facts that it knew and the inputs derived from them."""
        found, own = [], set(kept(extract.facts["field"].tolist()))
        for run, state in zip(extract.forecasts, extract.known.records(), strict=True):
            inputs = {
                name: self.value(value, name, state.get(f"{name}_bound"), digits=6)
                for name, value in state.items()
                if name in LABS or (value is not None and (name in _RECORDED or name in own))
            }
            derived = {
                name: self.value(value, _measured_as(name))
                for name, value in run.items()
                if name not in state
                and name not in SCORES
                and isinstance(value, float)
                and not _OF_THE_RUN.fullmatch(name)
            }
            found.append((run, inputs, derived))
        return found

    def _factor(self, name: str) -> float:
        in_si = name in SI_PER_US_UNIT and self.units.get(name) == OTHER_UNIT[name]
        return SI_PER_US_UNIT[name] if in_si else 1

    def _named(self, effects: Table, *columns: str) -> Table:
        def value(name: str, value: Any, bound: float | None) -> str:
            return self.value(value, "days_waited" if name == TIME else name, bound)

        words = {each: _each(effects, ["input", each, f"{each}_bound"], value) for each in columns}
        effects = effects.drop(*(f"{each}_bound" for each in columns))
        return effects.assign(input=_each(effects, ["input"], label), **words)

    def _drivers(self, drivers: Table) -> Table:
        drivers = drivers.completed({"input": TEXT})
        earlier, latest = (drivers["input"] == name for name in (EARLIER_LABS, LATEST_LABS))
        named = self._named(drivers.drop("before"), "value", "typical")
        named["value"][earlier] = "as recorded"
        named["typical"][earlier] = "always at today’s level"
        named["value"][latest] = _each(drivers.take(latest), ["before", "value"], _JUMP.format)
        named["typical"][latest] = "the labs before them"
        return named

    def _scenarios(self, scenarios: Table) -> Table:
        def supposed(name: str, value: float | None) -> str:
            return _SCENARIOS[name].format(self.value(value, name))

        words = _each(scenarios, ["input", "value"], supposed)
        note = _each(scenarios, ["death"], lambda chance: _UNANSWERED if chance is None else None)
        return Table({"scenario": words, **scenarios.drop("input", "value").columns, "note": note})

    def _updates(self, updates: Table) -> Table:
        """Each lab as a number to plot, and as `<lab>_shown` with its sign."""
        columns: dict[str, Column] = {}
        for lab in LABS:
            shown = _each(updates, [lab, f"{lab}_bound"], partial(self._without_unit, lab))
            columns |= {lab: recorded(updates, lab) * self._factor(lab), f"{lab}_shown": shown}
        return updates.select(["key", "date", "meld3"]).assign(**columns)

    def _without_unit(self, name: str, value: Any, bound: float | None = None) -> str | None:
        return None if value is None else self.value(value, name, bound).partition(" ")[0]

    def _sources(self, found: CandidateDetails) -> Table:
        def value(name: str, value: Any, bound: float | None) -> str:
            listing = name == "listing"
            return "age, sex, diagnosis and the like" if listing else self.value(value, name, bound)

        def came_from(number: int | None, value: Any) -> str | None:
            if number is not None:
                return origin(found.batches[number]) if number else "The file given"
            return None if value is None else "Presumed: never recorded"

        sources = found.sources
        return sources.drop("bound", "batch").assign(
            input=_each(sources, ["input"], label),
            value=_each(sources, ["input", "value", "bound"], value),
            origin=_each(sources, ["batch", "value"], came_from),
        )

    def _why_rising(self, rows: Table, causes: Table) -> Texts:
        named: dict[int, list[str]] = {key: [] for key in rows["key"].tolist()}
        for one in self._named(causes, "before", "now").records():
            points = one["death"] and number(100 * one["death"], 1, signed=True)
            share = f" ({points})" if points else ""
            named[one["key"]].append(f"{one['input']} {one['before']} to {one['now']}{share}")
        return np.array(
            ["; ".join(steps[:_MOST_CAUSES]) or "See their page" for steps in named.values()], TEXT
        )


def filled(table: Table) -> list[str]:
    """The columns that hold a value in some row."""
    return [
        name for name, c in table.columns.items() if (~is_missing(c) & (c.astype(TEXT) != "")).any()
    ]


def flags(text: str) -> str:
    """Flags name columns, as in "imputed: weight_kg"."""
    return _COLUMN_IN_FLAG.sub(lambda name: in_sentence(name[0]), text)


def css_text(text: str) -> Markup:
    """A quoted CSS string in which no character has a meaning of its own."""
    return Markup('"{}"').format("".join(f"\\{ord(character):06x}" for character in text))


def origin(batch: Batch) -> str:
    """How and when a batch came, and from whom."""
    stored = f"on {batch.stamp.at.astimezone().date()} by {batch.stamp.by}"
    if batch.format == TYPED:
        return f"Batch {batch.id}: entered {stored}"
    if not batch.is_import:
        return f"Batch {batch.id}: {batch.format} {stored}"
    return f"Batch {batch.id}: extract of {batch.extracted_on}, imported {stored}"


def _each(table: Table, names: list[str], words: Callable[..., Any]) -> Texts:
    """`words` of each row's values in the columns `names`. Views differ in which they have."""
    table = table.completed(dict.fromkeys(names, TEXT))
    columns = (np.where(is_missing(table[n]), np.array(None), table[n]).tolist() for n in names)
    return np.array(list(map(cache(words), *columns)), TEXT)


def _measured_as(name: str) -> str:
    """The name whose unit a feature has. A trend has none."""
    return name if name.endswith("_trend") else made_from(name) or name


def _joined(*texts: str) -> str:
    return "; ".join(filter(None, texts))


def _status(status: str | None, priority: str | None, absent: bool | None) -> str:
    return _joined("absent from the export" if absent else status or "", priority or "")


def _diagnosis(code: str | None) -> str | None:
    return code and in_words(code, "diagnosis")


def _difference(points: float | None) -> str | None:
    return f"{abs(points):g} {'above' if points > 0 else 'below'}" if points else None


def _why_changed(change: str, outcome: str | None) -> str:
    reason = f"Removed: {in_words(outcome, 'outcome')}"
    return _joined(*(_CHANGES.get(kind, reason) for kind in change.split("; ")))
