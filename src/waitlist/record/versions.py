"""The rule for which versions of a result or an event stand.

Two statements are versions of one thing if they share the source's identifier, or, where either has
none, if they are of one listing, test and moment. The later version stands. The
manual works some examples, in docs/reference/record.md.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Sequence
from datetime import date
from itertools import combinations
from math import inf
from typing import Any

import attrs

from waitlist.domain.result import OTHER_SPECIMEN, WHOLE_BLOOD, Status

#: A value that comes back after a change of unit differs by about this share, from rounding.
_ROUNDING = 0.005

_STAGE = {status: stage for stage, status in enumerate(Status)}


@attrs.frozen(kw_only=True, eq=False)
class Version:
    """One statement of a result or an event. None means that it does not say."""

    #: The serial number of the statement. One that concerns two listings is two versions.
    serial: int
    patient: int | None
    listing: int | None
    test: str | None
    day: date | None
    second: int | None = None
    #: Its place among the values that its delivery gave for that moment.
    draw: int = 0
    value: Hashable | None = None
    status: Status = Status.FINAL
    #: It is preliminary, and the import took such results.
    admitted: bool = False
    is_event: bool = False
    specimen: str | None = None
    reference: str | None = None
    number: float | None = None
    #: Its identifier is never used again for another result.
    is_keyed: bool = False
    changed: float | None = None
    issued: float | None = None
    #: The date and the batch of each delivery that made it.
    deliveries: frozenset[tuple[date, int]]

    @property
    def last_delivery(self) -> tuple[date, int]:
        return max(self.deliveries)

    @property
    def first_said(self) -> tuple[tuple[date, int], int]:
        return min(self.deliveries), self.serial

    @property
    def gives_a_value(self) -> bool:
        void = self.status in (Status.CANCELLED, Status.SUPERSEDED)
        return not void and self.value is not None and self.specimen != OTHER_SPECIMEN

    def came_with(self, other: "Version") -> bool:
        return not self.deliveries.isdisjoint(other.deliveries)


def alike(one: Any, other: Any) -> bool:
    """Whether two values are the same, or numbers that only a change of unit has rounded apart."""
    if isinstance(one, float) and isinstance(other, float) and one != other:
        converted = one != round(one, 3) or other != round(other, 3)
        return converted and abs(one - other) <= _ROUNDING * abs(other)
    return one is not None and bool(one == other)


def what_stands(versions: Sequence[Version]) -> list[Version]:
    """The versions that count, with those of each moment in the order of their draws."""
    replaced: set[Version] = set()
    for group in _grouped((v for v in versions if v.reference), lambda v: v.reference):
        ended = _before_reruns(group)
        replaced |= ended | _replaced_by_identifier(_in_order([v for v in group if v not in ended]))
    placed = (v for v in versions if v.listing is not None and v.day is not None)
    moments = _grouped(placed, lambda v: (v.listing, v.test, v.day, v.second))
    confirmations = [v for v in versions if v.status is Status.CONFIRMED]
    return [
        version
        for group in moments
        for version in _standing_at_one_moment(_in_order(group), replaced, confirmations)
    ]


def _grouped(versions: Iterable[Version], by: Callable[[Version], Any]) -> Iterator[list[Version]]:
    groups: dict[Any, list[Version]] = defaultdict(list)
    for version in versions:
        groups[by(version)].append(version)
    return iter(groups.values())


def _in_order(group: list[Version]) -> list[Version]:
    """Oldest first: by the source's own marks, then by status, then by delivery.

    A mark orders the versions only if all of them have it, so that the order is a total one.
    """
    marks = [
        name
        for name in ("number", "changed", "issued")
        if all(getattr(version, name) is not None for version in group)
    ]
    # HL7 may give a time to each correction and cancellation, and none to the first version.
    revising = (Status.CORRECTED, Status.CANCELLED)
    if not marks and all((v.changed is not None) == (v.status in revising) for v in group):
        marks = ["changed"]

    def order(version: Version) -> tuple[Any, ...]:
        stage = 0 if version.is_event else _STAGE[version.status]
        stated = (getattr(version, name) or 0 for name in marks)
        return (*stated, stage, version.last_delivery, version.draw, version.serial)

    return sorted(group, key=order)


def _replaced_by_identifier(group: list[Version]) -> set[Version]:
    """Each version replaces the earlier ones of its identifier that it resembles most.

    Laboratories use an order's number again for other draws. So without version numbers, it
    replaces none that differs from it in more than one of patient, test, time and value. Only a
    correction can change the test, and not under an identifier that a whole panel shares.
    """
    replaced: set[Version] = set()
    names_a_panel = any(
        one.test and other.test and one.test != other.test and one.came_with(other)
        for one, other in combinations(group, 2)
    )
    for place, later in enumerate(group):
        recodes = later.status in (Status.CORRECTED, Status.CANCELLED) and not names_a_panel
        withdrawn_next = any(
            version.status is Status.CANCELLED and version.patient == later.patient
            for version in group[place + 1 :]
        )
        differences = {
            earlier: _differences(later, earlier)
            for earlier in group[:place]
            if earlier not in replaced
            and (later.test in (earlier.test, None) or recodes or _outnumbers(later, earlier))
            and _may_replace(later, earlier, withdrawn_next)
        }
        fewest = min([*differences.values(), 1])
        replaced |= {earlier for earlier, count in differences.items() if count == fewest}
    return replaced


def _before_reruns(group: list[Version]) -> set[Version]:
    """The versions of an identifier that ended in a cancellation, after which the test was rerun.

    A rerun has a new value. If it has no mark of its age, only the rank of its delivery shows it.
    """
    ended: set[Version] = set()
    for rerun in group:
        if rerun.status is Status.FINAL and rerun.number is None and rerun.changed is None:
            earlier = [v for v in group if v.first_said < rerun.first_said and _same_draw(v, rerun)]
            values = {version.value for version in earlier} - {None}
            cancelled = any(version.status is Status.CANCELLED for version in earlier)
            is_new = values and rerun.value not in {*values, None}
            if cancelled and is_new and not _was_corrected(rerun, group):
                told = {(v.status, v.value, v.changed) for v in earlier}
                same = (v for v in group if _same_draw(v, rerun))
                ended.update(v for v in same if (v.status, v.value, v.changed) in told)
    return ended


def _was_corrected(final: Version, group: list[Version]) -> bool:
    """A correction had an original. If no other final value came before it, this one is that."""
    same = [version for version in group if _same_draw(version, final)]
    return any(v.status is Status.CORRECTED for v in same) and not any(
        v.status is Status.FINAL and v.first_said < final.first_said for v in same
    )


def _same_draw(one: Version, other: Version) -> bool:
    return all(
        getattr(one, name) in (None, getattr(other, name))
        for name in ("patient", "test", "day", "second")
    )


def _outnumbers(one: Version, other: Version) -> bool:
    """Whether the source itself shows that `one` is a later version of `other`."""
    if one.number is not None and other.number is not None:
        return one.number > other.number
    is_one_result = one.is_keyed and other.is_keyed and one.reference == other.reference
    return is_one_result and (one.changed or 0) > (other.changed or inf)


def _may_replace(later: Version, earlier: Version, withdrawn_next: bool) -> bool:
    if later.serial == earlier.serial or later.status is Status.CONFIRMED:
        return False
    if _outnumbers(later, earlier):
        return True
    if _outnumbers(earlier, later):
        return False
    if later.status is Status.PRELIMINARY and earlier.status is not Status.PRELIMINARY:
        return False
    if later.patient not in (earlier.patient, None):
        # What is taken from the wrong patient does not take the right patient's result with it,
        # unless a correction has said that the earlier one was the wrong patient.
        if later.status is Status.CORRECTED:
            return True
        return later.status is not Status.CANCELLED and not withdrawn_next
    return True


def _differences(later: Version, earlier: Version) -> int:
    if _outnumbers(later, earlier):
        return 0
    revises = later.status in (Status.CORRECTED, Status.CANCELLED) or later.is_event
    moved = later.day is not None and (later.day, later.second) != (earlier.day, earlier.second)
    changed = not revises and later.value != earlier.value
    # An order's number is used again on another day, or within a delivery for a timed series.
    is_one_change = later.day == earlier.day and not later.came_with(earlier)
    return sum(
        [
            later.patient not in (earlier.patient, None),
            later.test not in (earlier.test, None),
            max(moved, changed) if is_one_change else moved + changed,
        ]
    )


def _standing_at_one_moment(
    group: list[Version], replaced: set[Version], confirmations: list[Version]
) -> list[Version]:
    """Of one listing's versions of one test and moment, which are oldest first."""
    left = [
        version
        for place, version in enumerate(group)
        if version.gives_a_value
        and version not in replaced
        and _is_released(version, confirmations)
        and not any(
            _takes_back(other, version, is_later=other_place > place)
            for other_place, other in enumerate(group)
            if other is not version and _may_be_one(other, version)
        )
    ]
    left = [version for version in left if version.specimen != WHOLE_BLOOD] or left
    left = [version for version in left if not _is_restated(version, left)]
    return _each_once(sorted(left, key=lambda version: version.draw))


def _may_be_one(one: Version, other: Version) -> bool:
    """Whether two versions of one moment are compared. Identifiers have already had their say."""
    return not (one.reference and other.reference)


def _is_released(version: Version, confirmations: list[Version]) -> bool:
    """Whether the laboratory has made it final, or the import took it as it was."""
    if version.status is not Status.PRELIMINARY or version.admitted:
        return True
    return any(
        (one.patient, one.test) == (version.patient, version.test)
        and one.reference == version.reference
        and (one.day is None or (one.day, one.second) == (version.day, version.second))
        for one in confirmations
    )


def _takes_back(one: Version, other: Version, *, is_later: bool) -> bool:
    """Whether a cancellation, a correction or a higher version number ends `other`."""
    if one.status is Status.SUPERSEDED or one.specimen == OTHER_SPECIMEN:
        value = other.value[0] if isinstance(other.value, tuple) else other.value
        same = one.is_event or one.value in (value, other.value)
        return same and one.last_delivery > other.last_delivery
    if one.specimen and other.specimen and one.specimen != other.specimen:
        return False
    if _outnumbers(one, other):
        return True
    if one.status is not Status.CANCELLED:
        return is_later and (one.status is Status.CORRECTED or _finalises(one, other))
    if one.is_event:
        return is_later and not one.came_with(other)
    if one.value is not None:
        return is_later and alike(one.value, other.value)
    # A cancellation with no value spares a rerun: one in an extract of a later date, or one that
    # is sent beside it on a day with no times.
    sent_later = other.last_delivery[0] > one.last_delivery[0]
    return is_later and not sent_later and not (one.second is None and one.came_with(other))


def _finalises(one: Version, other: Version) -> bool:
    return one.gives_a_value and (one.status, other.status) == (Status.FINAL, Status.PRELIMINARY)


def _is_restated(version: Version, rivals: list[Version]) -> bool:
    """A draw that once came beside it does not take its place by coming again in another form."""
    beside = {(one.draw, one.value) for one in rivals if one.came_with(version)}
    return any(_restates(one, version) and (one.draw, one.value) not in beside for one in rivals)


def _restates(one: Version, other: Version) -> bool:
    """Whether a later delivery gives another value in its place.

    Values that any delivery gave together are successive draws, and a second draw leaves the first.
    """
    return (
        _may_be_one(one, other)
        and one.value != other.value
        and one.last_delivery > other.last_delivery
        and _STAGE[one.status] >= _STAGE[other.status]
        and one.draw <= other.draw
        and not one.came_with(other)
    )


def _each_once(versions: list[Version]) -> list[Version]:
    """A value that came by two routes, such as a file and a feed, is one draw."""

    def apart(later: Version, version: Version) -> bool:
        """Two draws with one value stay two, as `later` may be the copy of just the second."""
        beside = (one for one in versions if one.came_with(version) and one.draw != version.draw)
        is_of_another = (later.draw, later.value) in {(one.draw, one.value) for one in beside}
        return is_of_another or (later.is_event and not _may_be_one(later, version))

    return [
        version
        for place, version in enumerate(versions)
        if not any(
            later.value == version.value
            and not later.came_with(version)
            and not apart(later, version)
            for later in versions[place + 1 :]
        )
    ]
