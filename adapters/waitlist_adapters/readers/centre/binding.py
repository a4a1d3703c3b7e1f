"""Finding each table's entry in the contract, and with it the table's kind and columns."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from functools import reduce
from itertools import count

import attrs

from waitlist.domain.contract import Contract, TableContract, TableKind
from waitlist.domain.fields import EXCEPTION_UNTIL, LABS
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.cells import CellColumn
from waitlist_adapters.readers.centre import names
from waitlist_adapters.readers.centre.headers import known_roles
from waitlist_adapters.readers.centre.kinds import (
    OWNERS,
    columns_of,
    declines,
    has_results,
    implied_by_name,
    kind_by_name,
    kind_of,
)
from waitlist_adapters.readers.centre.loading import ANY_DIGIT, DATE_IN_NAME, InputTable, load_all
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Source

#: What `opening` calls inputs that have no name.
_NAMELESS = re.compile(r"(frame|input|standard input)( \d+)?")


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
    columns: Mapping[str, CellColumn]
    #: Whether a user has said what the table is, or the contract has it under this name.
    is_declared: bool = False
    #: Roles whose values another table of the delivery supplies.
    derived: Mapping[str, CellColumn] = attrs.field(factory=dict)

    def __contains__(self, role: str) -> bool:
        return role in self.roles

    @property
    def roles(self) -> set[str]:
        return {*self.columns, *implied_by_name(self.table, self.kind)}

    def has_any(self, *roles: str) -> bool:
        return not self.roles.isdisjoint(roles)

    @property
    def unread(self) -> list[CellColumn]:
        """The columns that have no role, and that the contract does not set aside."""
        ignored, read = set(map(key, self.rules.ignore)), self.columns.values()
        return [c for c in self.table.columns if c not in read and key(c.header) not in ignored]

    @property
    def lacking(self) -> list[str]:
        """The roles that the table cannot be read without, and has no column for."""
        needs: list[Sequence[str]] = [("patient_id", "listing_id", "other_id")]
        match self.kind:
            case TableKind.LISTINGS:
                needs += [("listed_on",)]
            case TableKind.RESULTS:
                needs += [("test", "code"), ("value", "number"), ("date",)]
            case TableKind.UPDATES:
                needs += [("date", *(f"{lab}_date" for lab in LABS))]
            case TableKind.STATUSES:
                needs += [("date",), ("status", "urgency", "active", "inactive", "ends_on", "days")]
            case TableKind.DIALYSIS | TableKind.EXCEPTIONS:
                needs += [("date",)]
            case TableKind.EVENTS:
                needs += [("date",), ("event",)]
            case TableKind.MERGES:
                needs = [("old_patient_id",), ("new_patient_id",)]
            case TableKind.DICTIONARY | TableKind.SKIP:
                needs = []
        return [roles[0] for roles in needs if not self.has_any(*roles)]

    def saying(self, **rules: object) -> dict[str, object]:
        """The part of a mapping that says something of this table."""
        renamed = _is_renamed(self.key, self.table) and "kind" in rules
        name = self.key if self.entry and not renamed else pattern_of(self.table.name)
        return {"files": {name: rules}}


def bind(tables: Sequence[InputTable], reading: Reading, *, alone: bool = False) -> list[Binding]:
    """Bind a delivery's tables. Those that are read `alone` hold candidates, whatever they lack."""
    entries = {name: entry for name, entry in reading.stored.files.items() if entry.kind}
    taken = {name for name in entries for table in tables if matches(name, table.name)}
    bindings: list[Binding] = []
    for table in tables:
        bindings.append(_bound(table, reading, entries, taken, bindings, alone))
    return _linked(bindings, reading)


def matches(pattern: str, name: str) -> bool:
    return pattern == name or fnmatchcase(name.casefold(), pattern.casefold())


def pattern_of(name: str) -> str:
    """A file's name, with a pattern for any date in it that a word cannot match."""
    return DATE_IN_NAME.sub(
        lambda date: f"{ANY_DIGIT * date[0][0].isdigit()}*{ANY_DIGIT}", name.replace("[", "?")
    )


def is_nameless(name: str) -> bool:
    return bool(_NAMELESS.fullmatch(name))


def said_of(name: str, reading: Reading) -> TableContract:
    """What is said of a file, or of the file that it is part of, beyond its table's own entry."""
    notes = {pattern: own for pattern, own in reading.stored.files.items() if not own.kind}
    layers = [*_matching(notes, name), reading.mapping, *_matching(reading.mapping.files, name)]
    return reduce(TableContract.overruled_by, layers, TableContract())


def keep_of(reading: Reading) -> tuple[str, ...]:
    """An import keeps the columns that earlier ones of its source kept."""
    earlier = reading.mapping.keep if reading.candidates else reading.contract.keep
    return tuple(dict.fromkeys([*earlier, *reading.options.keep]))


def _matching(entries: Mapping[str, TableContract], name: str) -> Iterator[TableContract]:
    for whole in dict.fromkeys([name.partition(", ")[0], name]):
        yield from (entry for pattern, entry in entries.items() if matches(pattern, whole))


def _bound(
    table: InputTable,
    reading: Reading,
    entries: Mapping[str, TableContract],
    taken: Collection[str],
    earlier: Sequence[Binding],
    alone: bool,
) -> Binding:
    said, keep = said_of(table.name, reading), keep_of(reading)
    general = TableContract().overruled_by(attrs.evolve(reading.stored, units={}, date_order=None))

    def rules_with(entry: TableContract) -> TableContract:
        # A unit was declared for a column, and does not pass to one that has taken its place.
        units = {f: u for f, u in entry.units.items() if _has(table, entry.header(f) or "")}
        return general.overruled_by(attrs.evolve(entry, units=units)).overruled_by(said)

    def fit(name: str) -> tuple[bool, bool, int] | None:
        entry = entries[name]
        shown = said.kind or kind_of(table, rules_with(entry), keep)
        named = matches(name, table.name) and not (is_nameless(table.name) and entry.columns)
        needed = [h for role, h in entry.columns.items() if role not in entry.required]
        whole = all(_has(table, header) for header in needed)
        if named and (whole or shown in (None, entry.kind)):
            return whole, True, len(needed)
        listed = set(map(key, [*entry.columns.values(), *entry.ignore, *entry.passed_over])) - {""}
        same = listed == {key(column.header) for column in table.columns}
        alike = shown == entry.kind or (same and not said.kind and not kind_by_name(table))
        return (True, False, len(needed)) if whole and alike and _may_share(name) else None

    def _may_share(name: str) -> bool:
        """A file of another name is never taken for a table that is skipped, or is complete."""
        own = entries[name].kind is TableKind.SKIP or (entries[name].complete and not said.complete)
        return name not in taken and not (own and _is_renamed(name, table))

    fits = {name: found for name in entries if (found := fit(name))}
    name = max(fits, key=fits.__getitem__, default=None)
    entry = entries[name] if name else None
    rules = rules_with(entry or (_inherited(table, reading.stored) if alone else TableContract()))
    rules = rules.overruled_by(reading.mapping.files.get(name or "", TableContract()))
    kind = rules.kind or kind_of(table, rules, keep)
    if alone and not implied_by_name(table, kind):
        kind = TableKind.LISTINGS
    columns = columns_of(table, kind, rules, keep) if kind else {}
    for role in OWNERS if entry and entry.columns and not alone else ():
        # A column that appears one night must not change whose the rows are.
        if rules.header(role) is None and any(_has(table, rules.header(o) or "?") for o in OWNERS):
            columns.pop(role, None)
    if name is None or (said.kind and _is_renamed(name, table)):
        name = _new_key(table, kind, reading, earlier)
    chosen = any(said.header(role) for role in columns if role not in (*OWNERS, "date", "time"))
    chosen |= any(own.columns for own in _matching(reading.mapping.files, table.name))
    is_declared = bool(said.kind or chosen or (entry and not _is_renamed(name, table)))
    return Binding(table, name, entry, rules, kind, columns, is_declared)


def _is_renamed(name: str, table: InputTable) -> bool:
    """Whether a table differs by more than digits from the file that an entry is named after.

    The entries of data frames and of an upgraded source are named after no file.
    """
    letters = {re.sub(r"[\W\d_]", "", own).casefold() for own in (name, pattern_of(table.name))}
    return "." in name and len(letters) > 1 and not matches(name, table.name)


def _has(table: InputTable, header: str) -> bool:
    return not header or table.column(header) is not None


def _inherited(table: InputTable, contract: Contract) -> TableContract:
    """What the contract says in any of its tables of the headers that this one has."""
    inherited = TableContract()
    for entry in contract.files.values():
        columns = {role: header for role, header in entry.columns.items() if table.column(header)}
        units = {field: unit for field, unit in entry.units.items() if field in columns}
        inherited = inherited.overruled_by(
            TableContract(columns=columns, units=units, values=entry.values, ignore=entry.ignore)
        )
    return inherited


def _new_key(
    table: InputTable, kind: TableKind | None, reading: Reading, earlier: Sequence[Binding]
) -> str:
    """The user's pattern for the file, or its own name. Like files of one pattern share it."""
    declared = [
        p for p, own in reading.mapping.files.items() if own.kind and matches(p, table.name)
    ]
    name = str(kind) if is_nameless(table.name) else [pattern_of(table.name), *declared][-1]
    headers = {column.header for column in table.columns}
    used = {own for own, entry in reading.stored.files.items() if entry.kind}
    used |= {b.key for b in earlier if {column.header for column in b.table.columns} != headers}
    numbered = (f"{name} ({number})" if number > 1 else name for number in count(1))
    return next(own for own in numbered if own not in used)


def _linked(bindings: Sequence[Binding], reading: Reading) -> list[Binding]:
    """The tables, with each one's rows owned by the identifiers that the listings go by."""
    listings = [binding for binding in bindings if binding.kind is TableKind.LISTINGS]
    stored = [e.columns for e in reading.stored.files.values() if e.kind is TableKind.LISTINGS]
    bound = [{role: column.header for role, column in b.columns.items()} for b in listings]
    used = {key(own[role]): role for own in (*stored, *bound) for role in OWNERS if role in own}
    spare = {key(c.header) for b in listings if "patient_id" in b for c in b.table.columns}
    for entry in reading.stored.files.values():
        if entry.kind is TableKind.LISTINGS and entry.header("patient_id"):
            spare |= set(map(key, [*entry.ignore, *entry.passed_over]))

    def linked(binding: Binding) -> Binding:
        if binding.kind in (TableKind.LISTINGS, TableKind.MERGES, TableKind.DICTIONARY):
            return binding
        rules, table = binding.rules, binding.table
        if any(table.column(rules.header(role)) for role in (*OWNERS, "other_id")):
            return binding
        own = {role: binding.columns[role] for role in OWNERS if role in binding.columns}
        shared = {used[k]: c for c in table.columns if (k := key(c.header)) in used}
        shared = {role: column for role, column in shared.items() if not declines(rules, role)}
        owners = own | shared
        if "patient_id" in owners and "listing_id" in owners:
            # An episode may be a stay in hospital, and "id" may number the rows.
            header = owners["listing_id"].header
            sure = any(k.rank[0] == 0 for k in known_roles(header, TableKind.LISTINGS))
            of_results = has_results(binding.roles) or key(header) == "id"
            if not sure and (of_results or "listing_id" not in shared):
                del owners["listing_id"]
        if not shared and (others := [c for c in own.values() if key(c.header) in spare]):
            owners = {"other_id": others[0]}
        rest = {
            r: c for r, c in binding.columns.items() if r not in own and c not in owners.values()
        }
        return attrs.evolve(binding, columns=owners | rest)

    return list(map(linked, bindings))


def delivered_tables(sources: Sequence[Source], reading: Reading) -> list[InputTable]:
    """Every table of some sources, with REDCap's labels, and divided where the contract says so."""
    check_mapping(reading)
    tables = [InputTable.of(source, load_all(source, reading), reading) for source in sources]
    for codebook in [table for table in tables if table.is_codebook]:
        tables = [table.labelled_by(codebook) for table in tables if table is not codebook]
    return [part for t in tables for part in t.parts(_split_by(t.name, reading.contract))]


def _split_by(name: str, contract: Contract) -> str | None:
    return next(
        (entry.split_by for entry in _matching(contract.files, name) if entry.split_by), None
    )


def check_mapping(reading: Reading) -> None:
    roles = [role for own in names.HEADERS.values() for role in own]
    known, contract = set(map(key, [*roles, EXCEPTION_UNTIL, *keep_of(reading)])), reading.contract
    stored = {
        name
        for own in (reading.options.contract, *reading.options.contract.files.values())
        for name in (*own.columns, *own.units, *own.values)
    }
    reading.problems.refusals += [
        f"The mapping: {name!r} is not a field, nor a column named by --keep. Correct it."
        for own in (contract, *contract.files.values())
        for name in (*own.columns, *own.units, *own.values)
        if key(name) not in known and name not in stored
    ]
    reading.problems.raise_any()
