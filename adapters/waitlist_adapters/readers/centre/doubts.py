"""Reasons not to read a table: what it lacks, and unread columns that could change a score."""

from collections.abc import Iterator

import polars as pl

from waitlist.domain import vocabulary
from waitlist.domain.fields import LABS
from waitlist_adapters.readers import terminology
from waitlist_adapters.readers.centre import signs
from waitlist_adapters.readers.centre.contents import ColumnSample
from waitlist_adapters.readers.centre.headers import (
    LAB_PARTS,
    TIMED_LABS,
    Rank,
    match_header,
    unit_in,
)
from waitlist_adapters.readers.centre.recognition import (
    DIALYSIS,
    EXCEPTION,
    HOLD,
    OF_THE_LIST,
    VOIDED,
)
from waitlist_adapters.readers.centre.survey import (
    ENDINGS,
    OWNERS,
    VALUES,
    Survey,
    TableKind,
)
from waitlist_adapters.readers.problems import MappingDraft, Problems

_ENDING_CLUE = r"died|dea(d|th)|deceased|remov\w*|outcome|transplanted|left"
_VALIDITY_CLUE = r"valid\w*|current|verif\w+|prelim\w*|final|supersed\w+|donor|active|authent\w+"
_TAKEN_BACK = r"\b(cancell?ed|in error|wrong patient|retracted|superseded)\b"
_DISOWNED = r"(?i)\b(wrong patient|disregard|erroneous|mislabell?ed)\b"
_BEFOREHAND = (
    r"updt|updated?|creat\w+|modif\w+|entered|load\w*|extract\w*|"
    r"submi\w+|request\w*|appl\w+|approv\w+|deci\w+|review\w*|grant\w*|listing"
)
_CUT_SHORT = r"withdr\w+|revo\w+|terminat\w+|discontinu\w+"
_RENAME = "Rename the column, or name it in a --mapping file."


def is_of_no_account(survey: Survey) -> bool:
    """Whether a table of no known kind holds nothing that a score could depend on."""
    contents = survey.contents
    if any(vocabulary.key(header) in ("runid", "modelid") for header in contents.headers):
        return True  # forecasts, which lie beside the facts in an export
    if not len(contents.faults.lines) and any(_lacks(survey)):
        return True  # a night with no news
    if survey.kind:
        return survey.kind is TableKind.SKIP
    clue = f"{DIALYSIS}|{EXCEPTION}|{_ENDING_CLUE}|status|inactive"
    hinted = survey.mentions(clue)
    dated = any(column.has_dates and column.counts for column in contents.columns)
    owned = survey.has_any(*OWNERS) and (hinted or survey.has_any(*VALUES))
    return not (dated or owned)


def refuse_if_unclear(survey: Survey, problems: Problems, *, alone: bool = False) -> None:
    """Report what keeps a table from being read, and draft the mapping that would mend it."""
    name = survey.contents.name
    draft = problems.drafts[name] = MappingDraft(
        survey.kind,
        {role: found.column.header for role, found in survey.found.items() if " " not in role},
        [column.header for column in survey.unread if column.header],
    )
    for role, other in survey.ties.items():
        if role in survey:
            both = f"{survey[role].header!r} and {other.header!r}"
            problems.refusals.append(
                f"{name}: the columns {both} both look like {role.split()[-1]}. "
                "Remove one, or choose in a --mapping file."
            )
            draft.lacking.append(role)
    for role, fault in () if alone else _lacks(survey):
        problems.refusals.append(f"{name}: {fault}")
        draft.lacking.append(role)
    for column in survey.unread if survey.kind else ():
        if column.counts and (doubt := _doubt(survey, column)) and not survey.declines(doubt[0]):
            role, meaning = doubt
            problems.refusals.append(
                f'{name}, {column.header}: if this is {meaning}, rename it "{role}". '
                "If it changes no score, list it under ignore in a --mapping file."
            )
            draft.doubtful[column.header] = role


def _lacks(survey: Survey) -> Iterator[tuple[str, str]]:
    kind = survey.kind
    if kind is not TableKind.MERGES and not survey.has_any(*OWNERS):
        yield "patient_id", f"has no listing_id column, nor patient_id. {_RENAME}"
    if kind is None:
        dated = "" if "date" in survey else " or date column (for updates)"
        yield (
            "kind",
            f"has no listed_on column (for listings){dated} or lab column ({', '.join(LABS)}), "
            "and is no status history, dialysis or exceptions. Name its columns in a --mapping "
            'file, or put kind = "skip" there if it changes no score.',
        )
    elif kind is TableKind.LISTINGS and "listed_on" not in survey:
        yield "listed_on", f"has no listed_on column. {_RENAME}"
    elif kind is TableKind.RESULTS and not survey.has_results:
        yield from (
            (r, f"has no {r} column. {_RENAME}") for r in ("test", "value") if r not in survey
        )
    elif (
        kind not in (TableKind.LISTINGS, TableKind.PATIENTS, TableKind.MERGES)
        and "date" not in survey
    ):
        if not survey.has_any(*(f"{lab}_date" for lab in LABS)):
            needed = "listed_on column (for listings) or date column (for updates)"
            yield "date", f"has no {needed}. {_RENAME}"
    elif kind is TableKind.STATUSES and not survey.has_any("status", "active", "inactive"):
        if not survey.mentions(HOLD):
            yield "status", f"has no status column. {_RENAME}"
    elif kind in (TableKind.UPDATES, TableKind.RESULTS) and any(
        (match := match_header(c.header))
        and match.field == "removed_on"
        and match.rank > Rank.LOOSE
        for c in survey.unread
    ):
        yield "listed_on", f"has removal dates but no listed_on column. {_RENAME}"


def _doubt(survey: Survey, column: ColumnSample) -> tuple[str, str] | None:
    """The role that an unread column may have, and that role in words."""
    kind, wide = survey.kind, survey.kind in (TableKind.LISTINGS, TableKind.UPDATES)
    if wide and (lab := _unread_lab(survey, column)):
        return lab, f"the {lab} of a blood test"
    treats = column.says(DIALYSIS) or (
        wide and signs.modalities(column) and column.mostly("modality")
    )
    if (wide or kind is TableKind.RESULTS) and "dialysis" not in survey and treats:
        return "dialysis", "dialysis in the week before the labs"
    if "listed_on" in survey and (doubt := _of_listings(survey, column)):
        return doubt
    if kind is TableKind.DIALYSIS and column.says(
        "sessions|treatments|count|times|frequency|week\\w*"
    ):
        return "dialysis", "whether there was dialysis in the past week"
    if kind is TableKind.STATUSES and "status" in survey and _is_another_status(survey, column):
        return "status", "the status that begins on the date"
    periods = kind is TableKind.EXCEPTIONS or (
        kind is TableKind.STATUSES and not survey.has_any("status", "active", "inactive")
    )
    unended = "ends_on" not in survey and not column.says(_BEFOREHAND)
    timed = column.has_dates or column.says("days|months|duration")
    if periods and timed and (unended or column.says(_CUT_SHORT)):
        return "ends_on", "the day on which it ends"
    if survey.has_results or (kind is TableKind.UPDATES and survey.has_any(*LABS)):
        return _qualifier(survey, column)
    return None


def _of_listings(survey: Survey, column: ColumnSample) -> tuple[str, str] | None:
    excepts = column.says(EXCEPTION) or (
        column.mentions(r"\bexception\b") and not column.says("comments?|notes?|reason")
    )
    if excepts and not survey.has_any("exception", "exception_score"):
        return "exception", "whether an exception holds"
    if column.says(_ENDING_CLUE) and not survey.has_any(*ENDINGS):
        return "outcome", "how listings ended"
    if column.has_dates and "death_date" not in survey and _is_filled_for_the_dead(survey, column):
        return "death_date", "the date of death"
    if _may_mark_the_inactive(survey, column):
        return "inactive", "filled in only for those who are inactive"
    of_list = column.says("active") or column.says("status listing|current|unos|urgency")
    if of_list and not survey.has_any("status", "active", "inactive"):
        return "status", "whether a candidate is active"
    if column.says("organs? -donor|multi|offers?") and "organ" not in survey:
        return "organ", "the organ waited for"
    return None


def _is_another_status(survey: Survey, column: ColumnSample) -> bool:
    said = column.meanings("status") if column.has_words else {}
    return "active" in said and column.says(OF_THE_LIST) and not column.repeats(survey["status"])


def _may_mark_the_inactive(survey: Survey, column: ColumnSample) -> bool:
    """Whether it speaks of inactivity, in a table whose status has never done so."""
    told = "status" in survey and "inactive" in survey["status"].meanings("status")
    if told or survey.has_any("active", "inactive"):
        return False
    if survey.before and "inactive" in survey.before.relied_on:
        return False
    if column.says(HOLD):
        return "status" not in survey or signs.flags(column) or not column.has_numbers
    return column.has_words and column.says(OF_THE_LIST) and "inactive" in column.meanings("status")


def _is_filled_for_the_dead(survey: Survey, column: ColumnSample) -> bool:
    """Whether only some rows have a value, and most of those are deaths."""
    for role in filter(survey.__contains__, ("outcome", "status")):
        theirs = ColumnSample("", survey[role].cells.filter(column.cells.is_not_null()))
        died = theirs.meanings("status")["death"] / max(theirs.meanings("status").total(), 1)
        if column.cells.has_nulls() and died * theirs.cells.count() > len(theirs.cells) / 2:
            return True
    return False


def _unread_lab(survey: Survey, column: ColumnSample) -> str | None:
    """A lab that the column may hold in rows where the table has no other value of it."""
    lab, match = terminology.resembles_lab(column.header), match_header(column.header)
    test = terminology.test_named(column.header)
    absent = [one for one in LABS if not survey.has_any(one, f"listing_{one}", f"current_{one}")]
    if len(absent) == 1 and not (lab or match or terminology.is_other_test(column.header)):
        return (
            absent[0]
            if (signs.measurements(column) or absent == ["sodium"])
            and column.could_be(absent[0], unit_in(column.header))
            else None
        )
    if not lab or not column.has_numbers or column.has_dates or (test and test.name != lab):
        return None
    if (match and match.field in LAB_PARTS) or column.says(
        "flag|range|low|high|id|age|delay|trend|revision|reference|typed"
    ):
        return None
    held = [survey[r] for r in (lab, *TIMED_LABS) if r in survey and r.endswith(lab)]
    alone = held and (column.cells.is_not_null() & held[0].cells.is_null()).any()
    return lab if not held or (alone and match) else None


def _disowns(survey: Survey, column: ColumnSample) -> bool:
    """Whether a remark warns against a number that nothing else takes back."""
    if "cancelled" in survey or not column.mentions(_DISOWNED):
        return False
    rows = column.cells.cast(pl.String).str.contains(_DISOWNED)
    values = ColumnSample("", survey["value" if "value" in survey else "number"].cells.filter(rows))
    if "result_status" not in survey:
        return values.has_numbers
    statuses = ColumnSample("", survey["result_status"].cells.filter(rows))
    return values.has_numbers and "final" in statuses.meanings(terminology.result_status)


def _tells_twins_apart(survey: Survey, column: ColumnSample) -> bool:
    """Whether rows that are otherwise read alike differ in a yes or no."""
    if not signs.flags(column) or len(column.counts) < 2:
        return False
    read = pl.DataFrame({role: found.column.cells for role, found in survey.found.items()})
    return read.with_columns(_flag=column.cells).n_unique() > read.n_unique()


def _qualifier(survey: Survey, column: ColumnSample) -> tuple[str, str] | None:
    if signs.other_specimens(column) and not column.says("diagnosis") and "specimen" not in survey:
        return "specimen", "the specimen"
    if column.mentions(_TAKEN_BACK) and not survey.has_any("result_status", "cancelled"):
        return "result_status", "the status of a result"
    if column.says("status") and "result_status" not in survey and survey.has_results:
        return "result_status", "the status of a result"
    if column.says(_VALIDITY_CLUE) and len(column.mostly("yes_no")) > 1:
        return "stands", "whether a result stands"
    if (
        column.says(VOIDED)
        and column.has_words
        and not survey.has_any("result_status", "cancelled")
    ):
        return "cancelled", "what takes a result back"
    if survey.has_results and (_disowns(survey, column) or _tells_twins_apart(survey, column)):
        return "cancelled", "what takes a result back"
    if "unit" not in survey and column.has_words and signs.units(column):
        return "unit" if survey.has_results else "creatinine_unit", "a unit"
    if not survey.has_results and len(column.labs_named) > 1:
        return "test", "the name of a test"
    return None
