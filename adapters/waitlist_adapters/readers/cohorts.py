"""Reads a cohort from a TOML file."""

from pathlib import Path

import attrs
import cattrs

from waitlist.domain.cohorts import BUILT_IN, Cohort, Condition, Rule
from waitlist.domain.cohorts.rules import Value
from waitlist.domain.documents import strict_converter, structured
from waitlist.domain.errors import BadInput, InvalidValue, NotFound
from waitlist.domain.fields import FIELDS
from waitlist.domain.outcomes import Cause, Outcome
from waitlist_adapters.readers.files import read_toml

LONGEST_FOLLOW_UP = 100 * 366

_Alternatives = tuple[dict[str, Condition], ...]


@attrs.frozen
class _RuleEntry:
    name: str
    keep: _Alternatives = ()
    drop: _Alternatives = ()


@attrs.frozen(kw_only=True)
class _CohortFile(Cohort):
    """The keys of a file. One that is left out keeps the value of the cohort it `extends`."""

    extends: str | None = None
    rules: tuple[_RuleEntry, ...] = ()  # type: ignore[assignment]
    grouping: dict[Outcome, Cause] = attrs.field(factory=dict)


def read_cohort(name_or_path: Path | str) -> Cohort:
    """The cohort that a file defines, for a name that is not a built-in one."""
    path = Path(name_or_path)
    if not path.is_file():
        raise NotFound(f"No cohort {name_or_path}. Give {', '.join(BUILT_IN)} or a TOML file.")
    try:
        document = {"name": path.stem} | read_toml(path)
        return _cohort(structured(document, _CohortFile, path.name, _converter()), set(document))
    except (BadInput, ValueError) as error:
        problems = error.problems if isinstance(error, BadInput) else [str(error)]
    raise InvalidValue("\n  ".join([f"{path} is not a valid cohort file:", *problems]))


def _cohort(file: _CohortFile, given: set[str]) -> Cohort:
    if file.extends is not None and file.extends not in BUILT_IN:
        raise ValueError(f"extends must be {' or '.join(BUILT_IN)}, not {file.extends!r}")
    if file.follow_up_days is not None and not 0 < file.follow_up_days <= LONGEST_FOLLOW_UP:
        raise ValueError(f"follow_up_days must be from 1 to {LONGEST_FOLLOW_UP}")
    if not 0 <= (file.death_after_removal_days or 0) <= LONGEST_FOLLOW_UP:
        raise ValueError(f"death_after_removal_days must be from 0 to {LONGEST_FOLLOW_UP}")
    if file.listed_from and file.listed_until and file.listed_from > file.listed_until:
        raise ValueError("listed_from is after listed_until")
    base = BUILT_IN[file.extends] if file.extends else Cohort(name=file.name)
    settings = {name: getattr(file, name) for name in given - {"extends"}}
    settings["rules"] = (*base.rules, *map(_rule, file.rules))
    settings["grouping"] = {**base.grouping, **file.grouping}
    return attrs.evolve(base, **settings)


def _rule(entry: _RuleEntry) -> Rule:
    alternatives = entry.keep or entry.drop
    if bool(entry.keep) == bool(entry.drop) or not all(alternatives):
        raise ValueError(f'the rule "{entry.name}" needs conditions under one of keep and drop')
    for conditions in alternatives:
        for name, condition in conditions.items():
            if condition == Condition():
                raise ValueError(f'the rule "{entry.name}" has an empty condition on {name}')
            _check_levels(name, [*(condition.one_of or ()), *(condition.none_of or ())])
    return Rule(entry.name, alternatives, keep=bool(entry.keep))


def _check_levels(name: str, values: list[Value]) -> None:
    """A misspelt level would quietly match nobody."""
    levels = FIELDS[name].levels if name in FIELDS else ()
    for value in values:
        if levels and str(value).casefold() not in map(str.casefold, levels):
            raise ValueError(f"{name} is one of {', '.join(levels)}, never {value!r}")


def _converter() -> cattrs.Converter:
    """It expands the short forms of a condition."""
    converter = strict_converter()
    converter.register_structure_hook(Value, _value)
    converter.register_structure_hook(Cause, _cause)
    in_full = converter.get_structure_hook(Condition)
    converter.register_structure_hook(Condition, lambda given, _: in_full(_spelt_out(given), _))
    listed = converter.get_structure_hook(_Alternatives)
    converter.register_structure_hook_func(
        lambda kind: kind == _Alternatives, lambda given, _: listed(_as_list(given), _)
    )
    return converter


def _value(given: object, _: object) -> object:
    if not isinstance(given, str | int | float):
        raise ValueError("must be text, a number, true or false")
    return given


def _cause(name: object, _: object) -> Cause:
    if str(name).upper() not in Cause.__members__:
        raise ValueError(f"must be one of {', '.join(Cause.__members__).lower()}")
    return Cause[str(name).upper()]


def _spelt_out(given: object) -> dict[str, object]:
    """`sex = "F"` is short for `sex = { one_of = ["F"] }`."""
    parts = given if isinstance(given, dict) else {"one_of": given}
    return {key: _as_list(part) if key.endswith("_of") else part for key, part in parts.items()}


def _as_list(given: object) -> list[object]:
    return given if isinstance(given, list) else [given]
