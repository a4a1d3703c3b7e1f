"""Finding each table's entry in the contract, and with it the table's kind and columns."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property, reduce
from itertools import count

import attrs

from waitlist.domain.contract import Contract, TableContract, TableKind
from waitlist.domain.fields import EXCEPTION_UNTIL
from waitlist.domain.questions import Choice
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre import kinds, names
from waitlist_adapters.readers.centre.headers import known_roles
from waitlist_adapters.readers.centre.kinds import OWNERS
from waitlist_adapters.readers.centre.loading import InputTable
from waitlist_adapters.readers.centre.samples import Sample
from waitlist_adapters.readers.reading import Reading


@attrs.frozen(eq=False)
class Binding:
    """A table, and how it is to be read. `kind` is None if nothing known or declared shows it."""

    table: InputTable
    #: Its name in the contract's `files`.
    key: str
    #: Its entry there before this import, if it had one.
    entry: TableContract | None
    #: All that the contract and the mapping say of it.
    rules: TableContract
    kind: TableKind | None
    columns: Mapping[str, Sample]
    #: Whether a user has said what the table is, or the contract has it under this name.
    is_declared: bool = False

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    @cached_property
    def roles(self) -> set[str]:
        return {*self.columns, *kinds.implied_by_name(self.table, self.kind)}

    def has_any(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    @property
    def unread(self) -> list[Sample]:
        """The columns that have no role, and that the contract does not set aside."""
        ignored, read = set(map(key, self.rules.ignore)), self.columns.values()
        return [c for c in self.table.columns if c not in read and key(c.header) not in ignored]

    @property
    def new_headers(self) -> list[str]:
        """Those of the unread columns that the table did not have before."""
        known = set(map(key, self.rules.passed_over))
        return [column.header for column in self.unread if key(column.header) not in known]

    @property
    def is_new(self) -> bool:
        """Whether no import has read it yet. An answer may have given it an entry."""
        return not (self.entry and any(role.endswith("_id") for role in self.entry.columns))

    @property
    def lacking(self) -> list[str]:
        """The roles that the table cannot be read without, and has no column for."""
        needs = (group.split("|") for group in names.NEEDS.get(self.kind, "").split())
        return [roles[0] for roles in needs if not self.has_any(*roles)]

    def saying(self, **rules: object) -> dict[str, object]:
        """The part of a mapping that says something of this table."""
        is_its_own = self.entry and (self.is_declared or "kind" not in rules)
        return {"files": {self.key if is_its_own else self.table.pattern: rules}}

    def choice(self, label: str, **rules: object) -> Choice:
        return Choice(label, self.saying(**rules))


def bind(tables: Sequence[InputTable], reading: Reading, *, alone: bool = False) -> list[Binding]:
    """Bind a delivery's tables. Those that are read `alone` hold candidates, whatever they lack."""
    bindings: list[Binding] = []
    for table in tables:
        name = _entry_of(table, tables, reading)
        bindings.append(_bound(table, name, reading, bindings, alone))
    return [_with_owners(binding, bindings, reading) for binding in bindings]


def said_of(table: InputTable, reading: Reading) -> TableContract:
    """What is said of a table, or of the file that it is part of, beyond its own entry."""
    notes = (entry for entry in table.entries(reading.stored.files) if not entry.kind)
    layers = [*notes, reading.mapping, *table.entries(reading.mapping.files)]
    return reduce(TableContract.overruled_by, layers, TableContract())


def check_mapping(reading: Reading) -> None:
    def named(contract: Contract) -> list[str]:
        entries = (contract, *contract.files.values())
        return [name for own in entries for name in (*own.columns, *own.units, *own.values)]

    roles = [role for own in names.HEADERS.values() for role in own]
    known = {*map(key, [*roles, EXCEPTION_UNTIL, *reading.keep])}
    reading.problems.refusals += [
        f"The mapping: {name!r} is not a field, nor a column named by --keep. Correct it."
        for name in named(reading.contract)
        if key(name) not in known and name not in named(reading.options.contract)
    ]
    reading.problems.raise_any()


def _entry_of(table: InputTable, delivered: Sequence[InputTable], reading: Reading) -> str | None:
    """The entry of the table's name, or else one that has its columns and no table of its own.

    Of entries that fit equally and differ in kind, none is taken.
    """
    said, files = said_of(table, reading), reading.stored.files
    fits: dict[str, tuple[bool, bool, int]] = {}
    for name, entry in ((name, entry) for name, entry in files.items() if entry.kind):
        needed = [h for role, h in entry.columns.items() if h and role not in entry.required]
        whole, named = all(map(table.column, needed)), _is_named(table, name, entry)
        # A file of another name is never taken for a table that is skipped, or is complete.
        reserved = entry.kind is TableKind.SKIP or (entry.complete and not said.complete)
        free = not any(_is_named(other, name, entry) for other in delivered)
        if named and whole:
            fits[name] = whole, named, len(needed)
        elif named or (whole and free and (not reserved or _is_its_own(table, name, entry))):
            rules = _rules(table, entry, reading)
            shown = said.kind or kinds.kind_of(table, rules, reading.keep)
            same = _has_same_headers(table, entry) and not (said.kind or kinds.kind_by_name(table))
            if shown == entry.kind or (shown is None if named else same):
                fits[name] = whole, named, len(needed)
    best = [name for name, fit in fits.items() if fit == max(fits.values())]
    return best[0] if len({files[name].kind for name in best}) == 1 else None


def _is_named(table: InputTable, name: str, entry: TableContract) -> bool:
    if table.is_nameless:  # its number says nothing of what a program passed the last time
        return table.is_named(name) and not entry.columns
    return any(map(table.is_named, (name, *entry.came_as)))


def _has_same_headers(table: InputTable, entry: TableContract) -> bool:
    headers = [*entry.columns.values(), *entry.ignore, *entry.passed_over]
    return table.headers == set(map(key, headers)) - {""}


def _is_its_own(table: InputTable, name: str, entry: TableContract) -> bool:
    """Whether an entry is that of this very table, whose name may differ in its digits.

    An upgrade knows no names, so its entries go to the first files that have all their headers.
    """
    if name.partition(" (")[0] == entry.kind and (table.is_nameless or not entry.came_as):
        return table.is_nameless or _has_same_headers(table, entry)
    letters = [re.sub(r"[\W\d_]", "", n).casefold() for n in (table.pattern, name, *entry.came_as)]
    return letters[0] in letters[1:] or _is_named(table, name, entry)


def _rules(table: InputTable, entry: TableContract, reading: Reading) -> TableContract:
    general = attrs.evolve(reading.stored, units={}, date_order=None)
    # A unit was declared for a column, and does not pass to one that has taken its place.
    gone = [role for role, header in entry.columns.items() if header and not table.column(header)]
    own = attrs.evolve(entry, units={f: unit for f, unit in entry.units.items() if f not in gone})
    layers = (general, own, said_of(table, reading))
    return reduce(TableContract.overruled_by, layers, TableContract())


def _bound(
    table: InputTable, name: str | None, reading: Reading, earlier: Sequence[Binding], alone: bool
) -> Binding:
    said, keep = said_of(table, reading), reading.keep
    entry = reading.stored.files[name] if name else None
    rules = _rules(table, entry or _inherited(table, reading.stored, alone), reading)
    rules = rules.overruled_by(reading.mapping.files.get(name or "", TableContract()))
    kind = rules.kind or kinds.kind_of(table, rules, keep)
    if alone and not kinds.implied_by_name(table, kind):
        kind = TableKind.LISTINGS
    columns = kinds.columns_of(table, kind, rules, keep) if kind else {}
    if entry and not alone and any(table.column(rules.header(role)) for role in OWNERS):
        # A column that appears one night must not change whose the rows are.
        columns = {r: c for r, c in columns.items() if r not in OWNERS or rules.header(r)}
    is_its_own = bool(name and entry and _is_its_own(table, name, entry))
    if name is None or (said.kind and not is_its_own):
        name = _new_key(table, kind, reading, earlier)
    chosen = any(said.header(role) for role in columns if role not in (*OWNERS, "date", "time"))
    chosen |= any(own.columns for own in table.entries(reading.mapping.files))
    is_declared = bool(said.kind or chosen or is_its_own)
    return Binding(table, name, entry, rules, kind, columns, is_declared)


def _inherited(table: InputTable, contract: Contract, alone: bool) -> TableContract:
    """For a table that is read alone, what any entry says of the headers that it has."""
    inherited = TableContract()
    for entry in contract.files.values() if alone else ():
        columns = {role: header for role, header in entry.columns.items() if table.column(header)}
        units = {field: unit for field, unit in entry.units.items() if field in columns}
        own = TableContract(columns=columns, units=units, values=entry.values, ignore=entry.ignore)
        inherited = inherited.overruled_by(own)
    return inherited


def _new_key(
    table: InputTable, kind: TableKind | None, reading: Reading, earlier: Sequence[Binding]
) -> str:
    """The user's pattern for the file, or its own name. Like files of one pattern share it."""
    declared = [p for p, own in reading.mapping.files.items() if own.kind and table.is_named(p)]
    name = str(kind) if table.is_nameless else [table.pattern, *declared][-1]
    used = {own for own, entry in reading.stored.files.items() if entry.kind}
    used |= {other.key for other in earlier if other.table.headers != table.headers}
    numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(own for own in numbered if own not in used)


def _with_owners(binding: Binding, others: Sequence[Binding], reading: Reading) -> Binding:
    """A table of which nobody has said whose its rows are, owned as the listings are."""
    rules, table = binding.rules, binding.table
    declared = any(table.column(rules.header(role)) for role in (*OWNERS, "other_id"))
    if declared or binding.kind in (TableKind.LISTINGS, TableKind.MERGES, TableKind.DICTIONARY):
        return binding
    lists = [entry for entry in reading.stored.files.values() if entry.kind is TableKind.LISTINGS]
    for other in (other for other in others if other.kind is TableKind.LISTINGS):
        read = {role: column.header for role, column in other.columns.items()}
        lists.append(TableContract(columns=read, passed_over=tuple(other.table.headers)))
    found = ((role, table.column(entry.header(role))) for entry in lists for role in OWNERS)
    shared = {role: column for role, column in found if column and not kinds.declines(rules, role)}
    own = {role: binding.columns[role] for role in OWNERS if role in binding.columns}
    owners = own | shared
    if len(owners) == len(OWNERS):
        # An episode may be a stay in hospital, and "id" may number the rows.
        header = owners["listing_id"].header
        sure = any(known.rank[0] == 0 for known in known_roles(header, TableKind.LISTINGS))
        doubtful = kinds.has_results(binding.roles) or key(header) == "id"
        if not sure and (doubtful or "listing_id" not in shared):
            del owners["listing_id"]
    spare = {key(h) for e in lists if e.header("patient_id") for h in (*e.ignore, *e.passed_over)}
    if not shared and (second := [c for c in own.values() if key(c.header) in spare]):
        owners = {"other_id": second[0]}
    rest = {r: c for r, c in binding.columns.items() if r not in own and c not in owners.values()}
    return attrs.evolve(binding, columns=owners | rest)
