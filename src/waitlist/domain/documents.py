"""The tables of a TOML file as objects. Faults are put in words for whoever wrote the file."""

import enum
from collections.abc import Callable
from datetime import date, datetime
from typing import TYPE_CHECKING, Any, TypeVar

import attrs

from waitlist.domain.errors import BadInput

if TYPE_CHECKING:
    import cattrs

_Kind = TypeVar("_Kind")


def structured(document: Any, kind: type[_Kind], name: str, by: "cattrs.Converter") -> _Kind:
    """The object that the document called `name` describes."""
    import cattrs  # only now, as it is slow to import

    try:
        return by.structure(document, kind)
    except cattrs.BaseValidationError as error:
        faults = cattrs.transform_error(error, "", _explain)
        raise BadInput([f"{name}: {_placed(fault)}" for fault in faults]) from None


def strict_converter() -> "cattrs.Converter":
    """Left to itself, cattrs would make text of a list, and a list of the letters of a word."""
    import cattrs

    def checked(types: Any, expected: str, convert: Callable[[Any], Any]) -> Callable[..., Any]:
        def hook(value: Any, _: object) -> Any:
            is_no_number = isinstance(value, bool) and expected.endswith(" number")
            if is_no_number or not isinstance(value, types):
                raise ValueError(f"must be {expected}")
            return convert(value)

        return hook

    def day(value: str | date) -> date:
        return datetime.fromisoformat(str(value)).date()

    def names(value: Any) -> tuple[str, ...]:
        return (value,) if isinstance(value, str) else tuple(map(str, value))

    hooks: dict[Any, Callable[..., Any]] = {
        str: checked(str | int | float, 'text, such as "name"', str),
        int: checked(int, "a whole number", int),
        float: checked(int | float, "a number", lambda value: value),
        bool: checked(bool, "true or false", bool),
        date: checked(str | date, "a date, such as 2021-03-02", day),
        bool | int | None: checked(int, "true, false or a number of days", lambda value: value),
    }
    converter = cattrs.Converter(forbid_extra_keys=True)
    for kind, hook in hooks.items():
        converter.register_structure_hook(kind, hook)
    # Such words would otherwise pass as any text.
    converter.register_structure_hook(enum.StrEnum, lambda value, kind: kind(value))
    converter.register_structure_hook_func(
        lambda kind: kind == tuple[str, ...], checked(str | list, 'a list, such as ["a"]', names)
    )
    return converter


def _explain(error: BaseException, expected: Any) -> str:
    """What is wrong with one key, in words for its author."""
    if unknown := getattr(error, "extra_fields", None):
        known = ", ".join(attrs.fields_dict(error.cl))  # type: ignore[attr-defined]
        return f"{min(unknown)!r} is not one of {known}"
    for option in (expected, *getattr(expected, "__args__", ())):
        is_enum = isinstance(option, enum.EnumType)
        choices = [*option] if is_enum else getattr(option, "__args__", ())
        if choices and all(isinstance(choice, str) for choice in choices):
            return f"must be one of {', '.join(choices)}"
    if isinstance(error, ValueError):
        return str(error) if str(error).startswith("must") else "must be a date, such as 2021-03-02"
    return 'must hold lines such as name = "text"'


def _placed(fault: str) -> str:
    """cattrs puts the place last, as in "must be text @ .columns['date']"."""
    why, _, place = fault.rpartition(" @ ")
    place = place.replace("['", ".").replace("']", "").strip(".")
    return f"{place} {why}." if why.startswith("must") else f"{place}: {why}.".lstrip(": ")
