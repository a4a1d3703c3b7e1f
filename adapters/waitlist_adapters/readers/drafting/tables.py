"""Questions about whole tables: what kind each is, and whose its rows are."""

import re
from collections.abc import Collection, Mapping, Sequence

import attrs

from waitlist.domain.contract import UNDECIDED, TableKind
from waitlist.domain.fields import LABS
from waitlist.domain.questions import Choice, Question
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.kinds import (
    ENDINGS,
    KEPT,
    OWNERS,
    columns_of,
    has_plain_name,
    has_results,
    is_plain,
    kind_by_name,
)
from waitlist_adapters.readers.drafting import clues
from waitlist_adapters.readers.drafting.columns import Samples
from waitlist_adapters.readers.drafting.samples import Sample, has_word
from waitlist_adapters.readers.terminology import names_fluid, resembles_lab

_EFFECTS = {
    TableKind.LISTINGS: "which says who is on the list",
    TableKind.RESULTS: "whose labs the scores read",
    TableKind.UPDATES: "whose labs the scores read",
    TableKind.STATUSES: "which says who is active",
    TableKind.DIALYSIS: "which raises the scores of those treated",
    TableKind.EXCEPTIONS: "which marks who has an exception",
    TableKind.PATIENTS: "which may end listings",
    TableKind.EVENTS: "which may change scores and statuses",
    TableKind.MERGES: "which joins patients' records",
}
_OF_LABS = (TableKind.RESULTS, TableKind.UPDATES)
#: The kinds that a name may state, and the fields by which a table of updates says the same.
_OF_EVENTS: Mapping[TableKind | None, tuple[str, ...]] = {
    TableKind.DIALYSIS: ("dialysis",),
    TableKind.EXCEPTIONS: ("exception",),
    TableKind.STATUSES: ("active",),
}
_BEGINS = next(clue.words for clue in clues.CLUES if clue.role == "listed_on")
#: The share of a listings table's rows that its record numbers tell apart, at the least.
_NEARLY_UNIQUE = 0.7


@attrs.frozen
class Given:
    """How a table came."""

    #: It was given by name, and not found in a folder, so it must give something.
    needed: bool
    #: The delivery has no other table that can be read.
    lone: bool
    #: A person gave it, and nothing else.
    by_hand: bool


def about_kind(
    binding: Binding, samples: Samples, *, kinds: Collection[TableKind | None], given: Given
) -> Question | None:
    """What a table is, unless its name or the contract says so. `kinds` are the source's others."""
    table, kind, named = binding.table, binding.kind, kind_by_name(binding.table)
    if binding.is_declared and kind:
        return None
    own = [samples[column] for column in table.columns if samples[column].counts]
    suspected, sure = _suspected(binding, own, listed=TableKind.LISTINGS in kinds)
    foreign, offered = _is_of_others(binding), [kind or suspected]
    if kind is None:
        foreign = foreign or has_word(table.title, clues.OTHER_SUBJECTS)
    elif named in _OF_EVENTS and kind in _OF_LABS and not binding.has_any(*_OF_EVENTS[named]):
        offered, sure = [named, kind], True
    elif not foreign:
        only = _is_the_only(binding, own, kinds)
        if given.by_hand or _is_named_for_it(binding) or (only and not binding.entry):
            return None
        sure = sure and suspected is kind and kind not in _OF_LABS
        sure = (only or sure) and not has_word(table.title, clues.OTHER_SUBJECTS)
        foreign = _has_only_other_tests(binding, samples)
    if offered == [None] and not given.needed:
        return None

    skip = Choice("do not read it, which changes nothing", binding.saying(kind="skip"))
    headers = ", ".join(column.header for column in table.columns[:12])
    text = f"{table.name}: has the columns {headers}."
    if offered == [None]:
        text += (
            f" It has no listed_on column (for listings) or lab column ({', '.join(LABS)}). What "
            f"kind of table is it: {', '.join(TableKind)}?"
        )
        return Question(text, (skip,), None if given.lone else skip, binding.saying(kind=UNDECIDED))
    read = [
        Choice(f"read it as {one}, {_EFFECTS[one]}", binding.saying(kind=str(one)))
        for one in filter(None, offered)
    ]
    proposal = skip if foreign and not given.lone else read[0] if sure and not foreign else None
    return Question(f"{text} Is it a table of {offered[0]}?", (*read, skip), proposal)


def _is_named_for_it(binding: Binding) -> bool:
    """Whether its name is known or plain, or it gives nothing but columns that are to be kept."""
    kept = all(r.startswith(KEPT) or r in (*OWNERS, "date", "time") for r in binding.roles)
    kept = kept and any(role.startswith(KEPT) for role in binding.roles)
    return bool(kind_by_name(binding.table)) or has_plain_name(binding.table) or kept


def _is_the_only(
    binding: Binding, own: Sequence[Sample], kinds: Collection[TableKind | None]
) -> bool:
    """Whether it is the source's only list, or its only table of labs and surely of blood."""
    if binding.kind is TableKind.LISTINGS:
        return binding.kind not in kinds
    labs = {lab for lab in LABS if any(role.endswith(lab) for role in binding.roles)}
    labs = labs.union(*(sample.labs_named for sample in own if has_results(binding.roles)))
    return _are_of_blood(labs, binding) and not any(kind in kinds for kind in _OF_LABS)


def _has_only_other_tests(binding: Binding, samples: Samples) -> bool:
    tests = binding.columns.get("test") if binding.kind is TableKind.RESULTS else None
    if tests is None or "code" in binding:
        return False
    return not any(resembles_lab(name) or role_of(name) for name in samples[tests].counts)


def _are_of_blood(labs: Collection[str], binding: Binding) -> bool:
    """The other labs are also measured in urine and in ascites, but INR is not."""
    return len(labs) > 1 and ("inr" in labs or "specimen" in binding)


def _is_of_others(binding: Binding) -> bool:
    """Whether a table's name says that it is of other people, of a fluid or of another organ."""
    title = binding.table.title
    sifted = binding.has_any("organ", "specimen") or has_word(title, "liver")
    organ = binding.kind is TableKind.LISTINGS and has_word(title, "kidney|heart|lung|pancreas")
    return clues.is_of_somebody_else(title) or (not sifted and (organ or names_fluid(title)))


def _suspected(
    binding: Binding, own: Sequence[Sample], *, listed: bool
) -> tuple[TableKind | None, bool]:
    """The kind that a table's name, headers or values suggest, and whether that is nearly sure."""
    title, dated = binding.table.title, [sample for sample in own if sample.has_dates]
    plain = has_plain_name(binding.table)

    def says(clue: str) -> bool:
        return has_word(title, clue) or any(sample.says(clue) for sample in own)

    if not dated:
        current = plain and any(map(clues.statuses, own))
        return TableKind.PATIENTS if current or says(clues.DEATH) else None, False
    named = set[str]().union(*(sample.labs_named for sample in own))
    if named and any(sample.has_numbers for sample in own):
        return TableKind.RESULTS, _are_of_blood(named, binding) or (
            plain and is_plain(" ".join(s.header for s in own), "mrn")
        )
    if not listed and _has_listing_facts(binding) and any(s.says(_BEGINS) for s in dated):
        return TableKind.LISTINGS, True
    if any(map(clues.modalities, own)) or says(clues.DIALYSIS):
        return TableKind.DIALYSIS, any(map(clues.modalities, own))
    if says(clues.EXCEPTION):
        return TableKind.EXCEPTIONS, is_plain(title, also=f"meld|{clues.EXCEPTION}") and not plain
    if worded := [sample for sample in own if clues.statuses(sample)]:
        of_the_list = any(
            sample.mentions(r"\b((de|wait)?listed|status 1|transplanted)") for sample in worded
        )
        others = [
            s for s in own if s.has_words and s not in worded and not s.says(clues.OTHER_SUBJECTS)
        ]
        lone = is_plain(worded[0].header) and all(s.says("reason|id|mrn") for s in others)
        return TableKind.STATUSES, of_the_list or (plain and lone)
    if says(clues.HOLD):
        return TableKind.STATUSES, False
    if any(sample.has_numbers and resembles_lab(sample.header) for sample in own):
        return TableKind.UPDATES, False
    ends = says(f"{clues.DEATH}|removal") or any(role_of(s.header) in ENDINGS for s in dated)
    return TableKind.PATIENTS if ends else None, False


def _has_listing_facts(binding: Binding) -> bool:
    roles = columns_of(binding.table, TableKind.LISTINGS, binding.rules).keys()
    return "listing_id" in roles or len(roles & {"organ", "status", "outcome", "sex", "age"}) > 1


def about_listings(binding: Binding, samples: Samples, *, listed: bool) -> Question | None:
    """A table that may be the list, though nothing in it is known as the date of listing."""
    if binding.rules.kind:
        return None
    read = Choice(
        f"it is listings, {_EFFECTS[TableKind.LISTINGS]}", binding.saying(kind="listings")
    )
    choices = (read, Choice(f"it is {binding.kind}", binding.saying(kind=str(binding.kind))))
    for sample in (samples[column] for column in binding.unread):
        place = f"{binding.table.name}, {sample.header}"
        if binding.kind is TableKind.UPDATES and role_of(sample.header) == "removed_on":
            why = "the table has removal dates but no listed_on column. Is it a table of listings?"
            return Question(f"{place}: {why}", choices)
        may_begin = binding.kind is TableKind.PATIENTS and not listed and sample.says(_BEGINS)
        if may_begin and sample.has_dates:
            return Question(f"{place}: is it the date of listing?", choices, read)
    return None


def about_owner(binding: Binding, others: Sequence[Binding], samples: Samples) -> Question | None:
    """The column that ties a table to the others, if exactly one does."""
    offers: list[tuple[str, Sample]] = []
    for sample in (samples[column] for column in binding.unread if samples[column].counts):
        twins = [
            samples[c] for o in others if o is not binding and (c := o.table.column(sample.header))
        ]
        if binding.kind is TableKind.LISTINGS:
            unique = sample.column.cells.n_unique() > _NEARLY_UNIQUE * len(binding.table)
            if twins and unique and all(twin.is_among(sample) for twin in twins):
                offers.append(("patient_id", sample))
            continue
        for listings in (other for other in others if other.kind is TableKind.LISTINGS):
            offers += _owners_among(sample, listings, samples)
    if not offers:
        named = (samples[column] for column in binding.unread if is_plain(column.header))
        offers = [("patient_id", s) for s in named if s.says("patient|candidate") and _are_codes(s)]
    if len(offers) != 1:
        return None
    ((role, sample),) = offers
    read = Choice(f"read it as {role}", binding.saying(columns={role: sample.header}))
    text = f"{binding.table.name}, {sample.header}: has identifiers such as {sample.examples}."
    return Question(f"{text} Does it say whose each row is?", (read,), read)


def _owners_among(sample: Sample, listings: Binding, samples: Samples) -> list[tuple[str, Sample]]:
    """Short numbers agree by chance, so they count only under the same header."""
    long = min(map(len, sample.counts)) > 2
    for role in reversed(OWNERS):
        own = listings.columns.get(role)
        if (
            own
            and (long or key(own.header) == key(sample.header))
            and sample.is_among(samples[own])
        ):
            return [(role, sample)]
    twin = listings.table.column(sample.header)
    is_key = twin and sample.says("id|key|ref|code") and twin.cells.is_unique().all()
    return [("other_id", sample)] if twin and is_key and sample.is_among(samples[twin]) else []


def _are_codes(sample: Sample) -> bool:
    return sample.share(re.compile(r"[\w-]*\d[\w-]*").fullmatch) == 1 and not sample.has_dates
