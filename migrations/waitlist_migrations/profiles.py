"""Turning what release 0.2.0 remembered of a source into a contract.

This is frozen with format 0002, and imports no live code.
"""

import re
from collections.abc import Mapping
from typing import Any

_DATED = ("updates", "results", "statuses", "dialysis", "exceptions")
_KINDS = ("listings", "patients", "merges", "skip", *_DATED)
_LABS_WITH_TWO_UNITS = ("bilirubin", "creatinine", "albumin")
#: What a table's statuses were known to say, which 0.2.0 noted among the columns that it relied on.
_SAID_BY_STATUS = ("status_1", "exception", "inactive")


def contract_of_profile(profile: Mapping[str, Any]) -> dict[str, Any]:
    """The contract, as `Contract.of` takes it, that reads a source's tables as 0.2.0 did.

    0.2.0 kept no file names, so each entry is named by its kind and is found again by its headers.
    """
    files: dict[str, Any] = {}
    for table in profile.get("tables", ()):
        kind = table["kind"] if table["kind"] in _KINDS else "updates"
        count = sum(entry["kind"] == kind for entry in files.values())
        files[f"{kind} ({count + 1})" if count else kind] = _entry(table, kind, profile)
    words = profile.get("mapping", {}).get("values", {})
    contract = {
        "units": {n: u for n, u in profile.get("units", {}).items() if n in _LABS_WITH_TWO_UNITS},
        # A code such as 1 meant something only in its own table.
        "values": _stated(
            {n: {w: to for w, to in own.items() if not w.isdigit()} for n, own in words.items()}
        ),
        "date_order": profile.get("date_order"),
        "decimal": profile.get("decimal"),
        "utc_offset": _offset(profile.get("zone")),
        "keep": list(profile.get("keep", ())),
        "files": files,
    }
    return {"replace": True, **_stated(contract)}


def _entry(table: Mapping[str, Any], kind: str, profile: Mapping[str, Any]) -> dict[str, Any]:
    mapping, relied_on = table.get("mapping", {}), table.get("relied_on", ())
    columns = dict(table.get("columns", {}))
    if "shared_id" in relied_on and "result_id" in columns:
        columns["order_id"] = columns.pop("result_id")
    if kind != "listings" and _key(columns.get("patient_id", "")) in _other_identifiers(profile):
        columns["other_id"] = columns.pop("patient_id")
    # The mapping's names had lost their underscores. It adds kept columns, and roles that none has.
    read, headers = set(map(_key, columns)), set(map(_key, table.get("ignored", ())))
    for name, header in mapping.get("columns", {}).items():
        if _key(name) not in read and (not header or _key(header) in headers):
            columns[name] = header
    usual = profile.get("units", {})
    units = {n: u for n, u in table.get("units", {}).items() if u != usual.get(n)}
    declared = mapping.get("units", {})
    ticked = [role.removesuffix("_ticked") for role in relied_on if role.endswith("_ticked")]
    unread = [h for h in table.get("ignored", ()) if h and h not in columns.values()]
    # In a table of dated rows, a column that said nothing so far may come to cancel one.
    set_aside = set(map(_key, mapping.get("ignore", ())))
    ignored = [
        h for h in unread if kind in ("listings", "patients", "skip") or _key(h) in set_aside
    ]
    entry = {
        "kind": kind,
        "columns": columns,
        "ignore": ignored,
        "passed_over": [header for header in unread if header not in ignored],
        "units": {n: u for n, u in units.items() if _key(n) not in declared} | declared,
        "values": mapping.get("values", {}),
        "date_order": table.get("date_order"),
        "required": [role for role in relied_on if role in columns],
        "yes_only": [*ticked, *(n for n in _SAID_BY_STATUS if n in relied_on and n not in columns)],
    }
    return _stated(entry)


def _other_identifiers(profile: Mapping[str, Any]) -> set[str]:
    """The listings' unread headers. 0.2.0 looked up a patient who was named by one of them."""
    listings = [t for t in profile["tables"] if t["kind"] == "listings"]
    listings = [t for t in listings if "patient_id" in t["columns"]]
    stored_by = {_key(table["columns"]["patient_id"]) for table in listings}
    return {_key(h) for table in listings for h in table.get("ignored", ())} - stored_by - {""}


def _offset(seconds: float | None) -> str | None:
    if seconds is None:
        return None
    hours, minutes = divmod(round(abs(seconds)) // 60, 60)
    return f"{'-' if seconds < 0 else '+'}{hours:02}:{minutes:02}"


def _stated(parts: Mapping[str, Any]) -> dict[str, Any]:
    return {name: part for name, part in parts.items() if part}


def _key(text: str) -> str:
    return re.sub(r"[\W_]+", "", text.casefold())
