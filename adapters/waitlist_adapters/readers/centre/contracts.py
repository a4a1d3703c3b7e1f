"""Writing into the source's contract how a delivery's tables were read."""

from collections.abc import Sequence

import attrs

from waitlist.domain.contract import Contract, TableContract, TableKind
from waitlist.domain.fields import SI_PER_US_UNIT
from waitlist.domain.vocabulary import key
from waitlist_adapters.readers.centre.binding import Binding
from waitlist_adapters.readers.centre.headers import known_roles
from waitlist_adapters.readers.centre.kinds import KEPT
from waitlist_adapters.readers.centre.table import CentreTable
from waitlist_adapters.readers.reading import Reading


def contract_after(
    bindings: Sequence[Binding], tables: Sequence[CentreTable], reading: Reading
) -> Contract:
    """The contract with an entry for each table, and the units that the source first showed."""
    contract, options = reading.contract, reading.options
    # What a mapping said under a file's name goes into the entry of the table that it turned out
    # to be, and not into that of another table which once had the name.
    numbered = [binding.table.name for binding in bindings if binding.table.is_nameless]
    files = {name: entry for name, entry in contract.files.items() if name not in numbered}
    for name, entry in reading.stored.files.items():
        if entry.kind and any(binding.table.is_named(name) for binding in bindings):
            files[name] = entry
    for binding in (binding for binding in bindings if binding.kind is TableKind.SKIP):
        headers = tuple(sorted(column.header for column in binding.table.columns))
        files[binding.key] = TableContract(kind=TableKind.SKIP, ignore=headers)
    files |= {table.binding.key: _entry(table) for table in tables}
    for binding in (b for b in bindings if b.key in files and b.key.partition(" (")[0] == b.kind):
        came_as = "frame" if binding.table.is_nameless else binding.table.pattern
        names = {*files[binding.key].came_as, *binding.rules.came_as, came_as} - {binding.key}
        files[binding.key] = attrs.evolve(files[binding.key], came_as=tuple(sorted(names)))

    for table in tables:
        for lab in sorted(SI_PER_US_UNIT.keys() & table.notes.units.keys()):
            if not contract.unit(lab) or (options.units and table.binding.entry):
                units = {**contract.units, lab: table.notes.units[lab][0]}
                contract = attrs.evolve(contract, units=dict(sorted(units.items())))
    orders = {table.notes.date_order for table in tables} - {None}
    shown = orders.pop() if len(orders) == 1 else None
    return attrs.evolve(
        contract.amended(_days_stated(tables, reading)),
        kind=None,
        files=files,
        date_order=options.date_order or contract.date_order or shown,  # type: ignore[arg-type]
        decimal=options.decimal or contract.decimal,  # type: ignore[arg-type]
        keep=reading.keep,
    )


def _entry(table: CentreTable) -> TableContract:
    binding, notes = table.binding, table.notes
    rules, kind, general = binding.rules, binding.kind or TableKind.SKIP, table.reading.contract
    read = {r: column.header for r, column in binding.columns.items() if not r.startswith(KEPT)}
    # An answer outlasts a night on which its column is missing.
    answered = {
        role: header
        for role, header in rules.columns.items()
        if not header or not (known_roles(header, kind) or header == general.header(role))
        if key(role) not in map(key, read)
    }
    earlier = (binding.entry or TableContract()).ignore
    ignored = {own for own in rules.ignore if binding.table.column(own) or own in earlier}
    units = dict(rules.units)
    if table.reading.options.units:
        units |= {lab: unit for lab, (unit, _) in notes.units.items() if lab in SI_PER_US_UNIT}
    return attrs.evolve(
        rules,
        kind=kind,
        columns=dict(sorted((answered | read).items())),
        ignore=tuple(sorted(ignored - {*read.values()})),
        passed_over=tuple(sorted(column.header for column in binding.unread if column.header)),
        units=dict(sorted(units.items())),
        values={role: own for role, own in rules.values.items() if own != general.values.get(role)},
        date_order=notes.date_order or rules.date_order,  # type: ignore[arg-type]
        required=tuple(sorted({*rules.required, *notes.required} & read.keys())),
        yes_only=tuple(sorted({*rules.yes_only, *notes.yes_only})),
        split_by=None,
    )


def _days_stated(tables: Sequence[CentreTable], reading: Reading) -> dict[str, list[str]]:
    """The listing fields whose headers, as "Current age" does, say which day they are of."""
    stated: dict[str, list[str]] = {}
    for role, column in (item for table in tables for item in table.binding.columns.items()):
        for known in known_roles(column.header, TableKind.LISTINGS):
            if known.when and known.role == role and role not in reading.mapping.at_listing:
                stated.setdefault(known.when, []).append(role)
    return stated
