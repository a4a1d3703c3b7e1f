"""Questions about whole tables: what kind each is, and whose its rows are."""

import re
from collections.abc import Sequence

from waitlist.domain.contract import UNDECIDED, TableKind
from waitlist.domain.fields import LABS
from waitlist.domain.questions import Choice, Question
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.kinds import OWNERS, columns_of, is_plain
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
}
_BEGINS = next(clue.words for clue in clues.CLUES if clue.role == "listed_on")
#: The share of a listings table's rows that its record numbers tell apart, at the least.
_NEARLY_UNIQUE = 0.7


def about_kind(
    binding: Binding, samples: Samples, *, needed: bool, listed: bool, lone: bool
) -> Question | None:
    """What a table is, if it may matter or is `needed`.

    `listed` says that the source has listings, and `lone` that the delivery has no other table.
    """
    table, kind, sure = binding.table, binding.kind, False
    foreign = _is_of_others(binding)
    if binding.rules.kind or (kind and not foreign):
        return None
    if kind is None:
        own = [samples[column] for column in table.columns if samples[column].counts]
        kind, sure = _suspected(binding, own, listed=listed)
        foreign = foreign or has_word(table.title, clues.OTHER_SUBJECTS)
    if kind is None and not needed:
        return None

    skip = Choice("do not read it, which changes nothing", binding.saying(kind="skip"))
    headers = ", ".join(column.header for column in table.columns[:12])
    text = f"{table.name}: has the columns {headers}."
    if kind is None:
        text += (
            f" It has no listed_on column (for listings) or lab column ({', '.join(LABS)}). What "
            f"kind of table is it: {', '.join(TableKind)}?"
        )
        return Question(text, (skip,), None if lone else skip, binding.saying(kind=UNDECIDED))
    read = Choice(f"read it as {kind}, {_EFFECTS.get(kind)}", binding.saying(kind=str(kind)))
    proposal = skip if foreign and not lone else read if sure else None
    return Question(f"{text} Is it a table of {kind}?", (read, skip), proposal)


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
    plain = is_plain(title)

    def says(clue: str) -> bool:
        return has_word(title, clue) or any(sample.says(clue) for sample in own)

    if not dated:
        current = plain and any(map(clues.statuses, own))
        return TableKind.PATIENTS if current or says(clues.DEATH) else None, False
    named = max((len(sample.labs_named) for sample in own), default=0)
    if named and any(sample.has_numbers for sample in own):
        return TableKind.RESULTS, named > 1 or (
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
    return TableKind.PATIENTS if says(f"{clues.DEATH}|removal") else None, False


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
