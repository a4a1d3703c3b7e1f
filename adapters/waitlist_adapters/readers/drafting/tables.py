"""Questions about whole tables: what kind each is, and whose its rows are."""

import re
from collections.abc import Collection, Iterator, Sequence

import polars as pl

from waitlist.domain.contract import UNDECIDED, TableKind
from waitlist.domain.fields import LABS
from waitlist.domain.questions import Question
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre import kinds
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import role_of
from waitlist_adapters.readers.centre.kinds import KEPT, OWNERS, has_plain_name, kind_by_name
from waitlist_adapters.readers.drafting import clues
from waitlist_adapters.readers.drafting.clues import OF_LABS, OTHER_SUBJECTS, is_plain
from waitlist_adapters.readers.drafting.columns import about
from waitlist_adapters.readers.drafting.samples import Sample, Samples, has_word
from waitlist_adapters.readers.terminology import names_fluid, resembles_lab

_EFFECTS = {
    TableKind.LISTINGS: "which says who is on the list",
    **dict.fromkeys(OF_LABS, "whose labs the scores read"),
    TableKind.STATUSES: "which says who is active",
    TableKind.DIALYSIS: "which raises the scores of those treated",
    TableKind.EXCEPTIONS: "which marks who has an exception",
    TableKind.PATIENTS: "which may end listings",
    TableKind.EVENTS: "which may change scores and statuses",
    TableKind.MERGES: "which joins patients' records",
}
#: The kinds that a name may state, and the field by which a table of updates says the same.
_AS_UPDATES = {"dialysis": "dialysis", "exceptions": "exception", "statuses": "active"}
#: The share of a listings table's rows that its record numbers tell apart, at the least.
_NEARLY_UNIQUE = 0.7


def about_kind(
    binding: Binding,
    others: Sequence[Binding],
    stored: Collection[TableKind | None],
    samples: Samples,
    *,
    needed: bool,
    by_hand: bool,
) -> Question | None:
    """What a table is, unless its name or the contract says so.

    `stored` are the kinds of the source's other tables. One that is `needed` was given by name, so
    it must give something. One that came `by_hand` is all that a person gave.
    """
    table, kind, named = binding.table, binding.kind, kind_by_name(binding.table)
    if binding.rules.kind and binding.is_declared:
        return None
    lone, known = not any(other.kind for other in others), {*stored, *(o.kind for o in others)}
    foreign, off_subject = _is_of_others(binding), has_word(table.title, OTHER_SUBJECTS)
    offered, sure = [kind], False
    if kind and _may_be_the_list(binding, samples, listed=TableKind.LISTINGS in known):
        offered, sure = [TableKind.LISTINGS, kind], kind is TableKind.PATIENTS
    elif kind and binding.is_declared:
        return None
    elif kind in OF_LABS and named in _AS_UPDATES and _AS_UPDATES[named] not in binding:
        offered, sure = [named, kind], True
    elif kind is None:
        offered[0], sure = _suspected(binding, others, samples, listed=TableKind.LISTINGS in known)
    elif not foreign:
        only = _is_the_only(binding, samples, known)
        if by_hand or _is_named_for_it(binding, needed) or (only and not binding.entry):
            return None
        suspected = _suspected(binding, others, samples, listed=TableKind.LISTINGS in known)
        sure = only or (kind not in OF_LABS and suspected == (kind, True))
        foreign = _has_only_other_tests(binding, samples)
    if offered == [TableKind.STATUSES] and needed and has_plain_name(table):
        sure = any(clues.statuses(s) and is_plain(s.header) for s in samples.of(table.columns))
    foreign |= off_subject and kind is None and not sure
    if offered == [None] and not needed:
        return None

    skip = binding.choice("do not read it, which changes nothing", kind="skip")
    text = f"{table.name}: has the columns {', '.join(c.header for c in table.columns[:12])}."
    if offered == [TableKind.LISTINGS, TableKind.UPDATES]:
        text += " It has removal dates but no listed_on column."
    if offered == [None]:
        text += (
            f" It has no listed_on column (for listings) or lab column ({', '.join(LABS)}). What "
            f"kind of table is it: {', '.join(TableKind)}?"
        )
        return Question(text, (skip,), None if lone else skip, binding.saying(kind=UNDECIDED))
    read = [binding.choice(f"read it as {k}, {_EFFECTS[k]}", kind=str(k)) for k in offered if k]
    proposal = (
        (None if lone else skip) if foreign else read[0] if sure and not off_subject else None
    )
    return Question(f"{text} Is it a table of {offered[0]}?", (*read, skip), proposal)


def _may_be_the_list(binding: Binding, samples: Samples, *, listed: bool) -> bool:
    """Whether a table may be of listings, though nothing in it is known as the date of listing."""
    unread = samples.of(binding.unread)
    if binding.kind is TableKind.UPDATES:
        return any(role_of(column.header) == "removed_on" for column in binding.unread)
    begins = (sample.says(clues.BEGINS) and sample.shape == "dates" for sample in unread)
    return binding.kind is TableKind.PATIENTS and not listed and any(begins)


def _is_named_for_it(binding: Binding, needed: bool) -> bool:
    """Whether its name is known or plain, or it gives nothing but columns that are to be kept.

    Insurance has a history with a status too, so in a folder something must say whose status it is.
    """
    title, status = binding.table.title, binding.columns.get("status")
    vague = binding.kind is TableKind.STATUSES and status and key(status.header) == "status"
    plain = has_plain_name(binding.table) and (needed or not vague or has_word(title, clues.LIST))
    roles = binding.roles.difference(OWNERS, ["date", "time"])
    kept = bool(roles) and all(role.startswith(KEPT) for role in roles)
    return bool(kind_by_name(binding.table)) or plain or kept


def _is_the_only(binding: Binding, samples: Samples, known: Collection[TableKind | None]) -> bool:
    """Whether it is the source's only list, or its only table of labs and surely of blood."""
    if binding.kind is TableKind.LISTINGS:
        return binding.kind not in known
    labs = {lab for lab in LABS if any(role.endswith(lab) for role in binding.roles)}
    labs |= samples[binding.columns["test"]].labs_named if "test" in binding.columns else set()
    return _are_of_blood(labs, binding) and not any(kind in known for kind in OF_LABS)


def _are_of_blood(labs: Collection[str], binding: Binding) -> bool:
    """The other labs are also measured in urine and in ascites, but INR is not."""
    return len(labs) > 1 and ("inr" in labs or "specimen" in binding)


def _has_only_other_tests(binding: Binding, samples: Samples) -> bool:
    if binding.kind is not TableKind.RESULTS or "code" in binding or "test" not in binding.columns:
        return False
    return not any(resembles_lab(n) or role_of(n) for n in samples[binding.columns["test"]].counts)


def _is_of_others(binding: Binding) -> bool:
    """Whether a table's name says that it is of other people, of a fluid or of another organ."""
    title = binding.table.title
    sifted = binding.has_any("organ", "specimen") or has_word(title, "liver")
    organ = binding.kind is TableKind.LISTINGS and has_word(title, "kidney|heart|lung|pancreas")
    return clues.is_of_somebody_else(title) or (not sifted and (organ or names_fluid(title)))


def _suspected(
    binding: Binding, others: Sequence[Binding], samples: Samples, *, listed: bool
) -> tuple[TableKind | None, bool]:
    """The kind that a table's name, headers or values suggest, and whether that is nearly sure."""
    title, plain = binding.table.title, has_plain_name(binding.table)
    own = samples.of(binding.table.columns)
    dated, numbers = ([s for s in own if s.shape == shape] for shape in ("dates", "numbers"))

    def says(clue: str) -> bool:
        return has_word(title, clue) or any(sample.says(clue) for sample in own)

    if not dated:
        current = plain and any(map(clues.statuses, own))
        return TableKind.PATIENTS if current or says(clues.DEATH) else None, False
    if numbers and (labs := {lab for sample in own for lab in sample.labs_named}):
        plain = plain and all(is_plain(sample.header, also="mrn") for sample in own)
        return TableKind.RESULTS, plain or _are_of_blood(labs, binding)
    roles = kinds.columns_of(binding.table, TableKind.LISTINGS, binding.rules).keys()
    facts = "listing_id" in roles or len(roles & {"organ", "status", "outcome", "sex", "age"}) > 1
    if not listed and facts and any(sample.says(clues.BEGINS) for sample in dated):
        return TableKind.LISTINGS, True
    if (treated := any(map(clues.modalities, own))) or says(clues.DIALYSIS):
        return TableKind.DIALYSIS, treated
    if says(clues.EXCEPTION):
        return TableKind.EXCEPTIONS, is_plain(title, also=f"meld|{clues.EXCEPTION}") and not plain
    if worded := [sample for sample in own if clues.statuses(sample)]:
        sure = any(_is_of_the_list(binding, sample, others, samples) for sample in worded)
        return TableKind.STATUSES, sure and not has_word(title, OTHER_SUBJECTS)
    if says(clues.HOLD):
        return TableKind.STATUSES, False
    if any(resembles_lab(sample.header) for sample in numbers):
        return TableKind.UPDATES, False
    ends = any(role_of(sample.header) in kinds.END_DATES for sample in dated)
    return TableKind.PATIENTS if ends or says(f"{clues.DEATH}|removal") else None, False


def _is_of_the_list(
    binding: Binding, sample: Sample, others: Sequence[Binding], samples: Samples
) -> bool:
    """Whether statuses are the list's, by their words, the table's name, or the list itself."""
    named = has_plain_name(binding.table) and has_word(binding.table.title, clues.LIST)
    if sample.mentions(r"\b((de|wait)?listed|status 1)") or (named and is_plain(sample.header)):
        return True
    for listings in (o.columns for o in others if o.kind is TableKind.LISTINGS and "status" in o):
        for theirs in (listings[role] for role in OWNERS if role in listings):
            if owners := binding.table.column(theirs.header):
                # The list agrees if those whom it calls inactive are the ones who end so here.
                last, now = (
                    dict(
                        zip(
                            whose.cells.cast(pl.String), said.says_status(["inactive"]), strict=True
                        )
                    )
                    for whose, said in ((owners, sample), (theirs, samples[listings["status"]]))
                )
                active = theirs.cells.filter(samples[listings["status"]].says_status(["active"]))
                inactive = [last.get(owner) for owner, is_so in now.items() if is_so]
                return bool(inactive) and all(inactive) and not any(map(last.get, active.cast(str)))
    return False


def about_owner(binding: Binding, others: Sequence[Binding], samples: Samples) -> Question | None:
    """The column that ties a table to the others, if exactly one does."""
    unread = samples.of(binding.unread)
    offers = [(s, role) for s in unread for role in _owners_among(binding, s, others, samples)]
    named = (s for s in unread if is_plain(s.header) and s.says("patient|candidate"))
    coded = (s for s in named if s.share(re.compile(r"[\w-]*\d[\w-]*").fullmatch) == 1)
    offers = offers or [(sample, "patient_id") for sample in coded if sample.shape != "dates"]
    return about(binding, offers[0][0], offers[0][1:], is_so=True) if len(offers) == 1 else None


def _owners_among(
    binding: Binding, sample: Sample, others: Sequence[Binding], samples: Samples
) -> Iterator[str]:
    """Short numbers agree by chance, so they count only under the same header."""
    twins = {o: twin for o in others if (twin := o.table.column(sample.header))}
    if binding.kind is TableKind.LISTINGS:
        unique = twins and sample.column.cells.n_unique() > _NEARLY_UNIQUE * len(binding.table)
        if unique and all(samples[twin].is_among(sample.column) for twin in twins.values()):
            yield "patient_id"
        return
    for listings in (other for other in others if other.kind is TableKind.LISTINGS):
        twin, long = twins.get(listings), min(map(len, sample.counts)) > 2
        owners = {
            r: c for r in OWNERS[::-1] if (c := listings.columns.get(r)) and (long or c is twin)
        }
        if twin and sample.says("id|key|ref|code") and twin.cells.is_unique().all():
            owners["other_id"] = twin
        yield from [role for role, column in owners.items() if sample.is_among(column)][:1]
