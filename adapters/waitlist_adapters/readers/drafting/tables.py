"""Questions about whole tables: what kind each is, and whose its rows are."""

import re
from collections.abc import Collection, Iterator, Sequence

from waitlist.domain.contract import UNDECIDED, TableKind
from waitlist.domain.fields import LABS
from waitlist.domain.questions import Question
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre import kinds
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import role_of, words_of, written_words
from waitlist_adapters.readers.centre.kinds import KEPT, OWNERS, has_plain_name, kind_by_name
from waitlist_adapters.readers.centre.names import SUBJECTS
from waitlist_adapters.readers.centre.samples import Sample, has_word, with_values
from waitlist_adapters.readers.drafting import clues
from waitlist_adapters.readers.drafting.clues import OF_LABS, OTHER_SUBJECTS, is_plain
from waitlist_adapters.readers.drafting.columns import about
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.terminology import names_fluid, resembles_lab

Kinds = Collection[TableKind | None]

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
    binding: Binding, others: Sequence[Binding], reading: Reading, needed: bool
) -> Question | None:
    """What a table is, unless its name or the contract says so. One that is `needed` was named."""
    table, kind, named = binding.table, binding.kind, kind_by_name(binding.table)
    if binding.rules.kind and binding.is_declared:
        return None
    stored = (entry for entry in reading.stored.files.values() if entry is not binding.entry)
    known = {entry.kind for entry in stored} | {other.kind for other in others}
    foreign, off_subject = _is_of_others(binding), has_word(table.title, OTHER_SUBJECTS)
    text = f"{table.name}: has the columns {', '.join(c.header for c in table.columns[:12])}."
    offered, sure = [kind], False
    if kind is TableKind.UPDATES and "removed_on" in (role_of(c.header) for c in binding.unread):
        offered, text = [TableKind.LISTINGS, kind], f"{text} It has removal dates but no listed_on."
    elif kind in (None, TableKind.PATIENTS):
        suspected, sure = _suspected(binding, others, known, needed)
        offered = [suspected, kind] if not kind or suspected is TableKind.LISTINGS else offered
        foreign |= off_subject and not (kind or sure)
    if offered == [kind] and kind:
        by_hand = needed and not others and not reading.options.hold
        only = _is_the_only(binding, known)
        first = kind is TableKind.LISTINGS and only and not binding.entry
        if binding.is_declared:
            return None
        if kind in OF_LABS and named in _AS_UPDATES and _AS_UPDATES[named] not in binding:
            offered, sure = [named, kind], True
        elif not foreign and (by_hand or _says_so(binding, needed, known) or first):
            return None
        else:
            suspected, sure = _suspected(binding, others, known, needed)
            blood = has_plain_name(table) and _is_of_blood(binding)
            sure = only or (blood if kind in OF_LABS else sure and suspected is kind)
            foreign |= _has_only_other_tests(binding)

    skip = binding.choice("do not read it, which changes nothing", kind="skip")
    unless_lone = skip if any(other.kind for other in others) else None
    read = [binding.choice(f"read it as {k}, {_EFFECTS[k]}", kind=str(k)) for k in offered if k]
    if read:
        proposal = unless_lone if foreign else read[0] if sure and not off_subject else None
        return Question(f"{text} Is it a table of {offered[0]}?", (*read, skip), proposal)
    text += f" It has no listed_on column (for listings) or lab column ({', '.join(LABS)}). What "
    text += f"kind of table is it: {', '.join(TableKind)}?"
    return Question(text, (skip,), unless_lone, binding.saying(kind=UNDECIDED)) if needed else None


def _says_so(binding: Binding, needed: bool, known: Kinds) -> bool:
    """Whether a table's name and headers say that it is of the kind that it seems.

    "data.csv" may hold relatives' deaths, "status.csv" the status of a drug, and a second table of
    labs those of a drain. But a person who names such a file has vouched for it.
    """
    roles, status = binding.roles - {*OWNERS, "date", "time"}, binding.columns.get("status")
    vague = binding.kind is TableKind.STATUSES and status and key(status.header) == "status"
    named = kind_by_name(binding.table) and not (vague and len(words_of(binding.table.title)) == 1)
    if named or (roles and all(role.startswith(KEPT) for role in roles)):
        return True
    further = binding.kind in OF_LABS and any(kind in known for kind in OF_LABS)
    by_name = _names(binding, binding.kind) and not (further and not _is_of_blood(binding))
    by_headers = all(map(role_of, binding.new_headers))
    shown = (by_name and by_headers) if vague else (by_name or by_headers)
    return has_plain_name(binding.table) and (needed or shown)


def _names(binding: Binding, kind: TableKind | None) -> bool:
    """Whether a table's name has a word for the subject of a kind of table."""
    words = {word.rstrip("0123456789") for word in written_words(binding.table.title)}
    return not words.isdisjoint(SUBJECTS.get(kind, "").split())


def _is_the_only(binding: Binding, known: Kinds) -> bool:
    """Whether it is the source's only list, or its only table of labs and surely of blood."""
    if binding.kind is TableKind.LISTINGS:
        return binding.kind not in known
    return not any(kind in known for kind in OF_LABS) and _is_of_blood(binding)


def _is_of_blood(binding: Binding) -> bool:
    """The other labs are also measured in urine and in ascites, but INR is not."""
    labs = {lab for lab in LABS if any(role.endswith(lab) for role in binding.roles)}
    for sample in binding.table.columns if binding.kind is not TableKind.UPDATES else ():
        labs |= sample.labs_named
    return len(labs) > 1 and ("inr" in labs or "specimen" in binding)


def _has_only_other_tests(binding: Binding) -> bool:
    if binding.kind is not TableKind.RESULTS or "code" in binding or "test" not in binding.columns:
        return False
    return not any(resembles_lab(n) or role_of(n) for n in binding.columns["test"].counts)


def _is_of_others(binding: Binding) -> bool:
    """Whether a table's name says that it is of other people, of a fluid or of another organ."""
    title = binding.table.title
    sifted = binding.has_any("organ", "specimen") or has_word(title, "liver")
    organ = binding.kind is TableKind.LISTINGS and has_word(title, "kidney|heart|lung|pancreas")
    return clues.is_of_somebody_else(title) or (not sifted and (organ or names_fluid(title)))


def _suspected(
    binding: Binding, others: Sequence[Binding], known: Kinds, needed: bool
) -> tuple[TableKind | None, bool]:
    """The kind that a table's name, headers or values suggest, and whether that is nearly sure."""
    title, plain = binding.table.title, has_plain_name(binding.table)
    own = with_values(binding.table.columns)
    dated, numbers = ([s for s in own if s.shape == shape] for shape in ("dates", "numbers"))

    def says(clue: str) -> bool:
        return has_word(title, clue) or any(sample.says(clue) for sample in own)

    if not dated:
        current = plain and any(map(clues.statuses, own))
        return TableKind.PATIENTS if current or says(clues.DEATH) else None, False
    if numbers and any(sample.labs_named for sample in own):
        plain = plain and all(is_plain(sample.header, also="mrn") for sample in own)
        return TableKind.RESULTS, plain or _is_of_blood(binding)
    roles = kinds.columns_of(binding.table, TableKind.LISTINGS, binding.rules).keys()
    facts = "listing_id" in roles or len(roles & {"organ", "status", "outcome", "sex", "age"}) > 1
    begins = TableKind.LISTINGS not in known and any(sample.says(clues.BEGINS) for sample in dated)
    if begins and (facts or binding.kind is TableKind.PATIENTS):
        return TableKind.LISTINGS, True
    if (treated := any(map(clues.modalities, own))) or says(clues.DIALYSIS):
        return TableKind.DIALYSIS, treated
    if says(clues.EXCEPTION):
        named = is_plain(title, also=f"meld|{clues.EXCEPTION}") and not plain
        return TableKind.EXCEPTIONS, named or (plain and "exception_score" in binding)
    if worded := [sample for sample in own if clues.statuses(sample)]:
        # Whoever names a table of only identifiers, dates and statuses means the list's.
        named = plain and (_names(binding, TableKind.STATUSES) or (needed and len(own) <= 3))
        sure = named and all(role_of(s.header) or is_plain(s.header, clues.PAPERWORK) for s in own)
        sure = sure or any(_is_of_the_list(binding, sample, others) for sample in worded)
        return TableKind.STATUSES, sure and not has_word(title, OTHER_SUBJECTS)
    if says(clues.HOLD):
        return TableKind.STATUSES, False
    if any(resembles_lab(sample.header) for sample in numbers):
        return TableKind.UPDATES, False
    ends = any(role_of(sample.header) in kinds.END_DATES for sample in dated)
    return TableKind.PATIENTS if ends or says(f"{clues.DEATH}|removal") else None, False


def _is_of_the_list(binding: Binding, sample: Sample, others: Sequence[Binding]) -> bool:
    """Whether statuses have words that only a list has, or end as the list says that they do."""
    for listings in (o.columns for o in others if o.kind is TableKind.LISTINGS and "status" in o):
        pairs = ((binding.table.column(c.header), c) for r, c in listings.items() if r in OWNERS)
        for ours, theirs in ((ours, theirs) for ours, theirs in pairs if ours):
            last = dict(zip(ours.cells.cast(str), sample.means(["inactive"]), strict=True))
            inactive, active = (
                [last.get(owner) for owner in theirs.cells.cast(str).filter(rows)]
                for rows in map(listings["status"].means, (["inactive"], ["active"]))
            )
            if inactive and all(inactive) and not any(active):
                return True
    return sample.mentions(r"\b((de|wait)?listed|status 1)")


def about_owner(binding: Binding, others: Sequence[Binding]) -> Question | None:
    """The column that ties a table to the others, if exactly one does."""
    unread = with_values(binding.unread)
    offers = [(s, role) for s in unread for role in _owners_among(binding, s, others)]
    named = (s for s in unread if is_plain(s.header) and s.says("patient|candidate"))
    coded = (s for s in named if s.share(re.compile(r"[\w-]*\d[\w-]*").fullmatch) == 1)
    offers = offers or [(sample, "patient_id") for sample in coded if sample.shape != "dates"]
    return about(binding, offers[0][0], offers[0][1:], is_so=True) if len(offers) == 1 else None


def _owners_among(binding: Binding, sample: Sample, others: Sequence[Binding]) -> Iterator[str]:
    """Short numbers agree by chance, so they count only under the same header."""
    twins = {o: twin for o in others if (twin := o.table.column(sample.header))}
    if binding.kind is TableKind.LISTINGS:
        unique = twins and sample.cells.n_unique() > _NEARLY_UNIQUE * len(binding.table)
        if unique and all(twin.is_among(sample) for twin in twins.values()):
            yield "patient_id"
        return
    for listings in (other for other in others if other.kind is TableKind.LISTINGS):
        twin, long = twins.get(listings), min(map(len, sample.counts)) > 2
        theirs = [(role, listings.columns.get(role)) for role in reversed(OWNERS)]
        owners = {role: column for role, column in theirs if column and (long or column is twin)}
        # A column is another identifier only where the listings have one of their own.
        is_another = listings.has_any(*OWNERS) and sample.says("id|key|ref|code")
        if twin and is_another and twin.cells.is_unique().all():
            owners["other_id"] = twin
        yield from [role for role, column in owners.items() if sample.is_among(column)][:1]
