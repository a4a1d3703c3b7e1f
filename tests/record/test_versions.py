"""The rule for which versions of a result stand, by worked cases and with no store."""

import itertools
from datetime import date

import pytest

from waitlist.domain.result import Status
from waitlist.record.versions import Version, what_stands

DAY, OTHER_DAY = date(2021, 3, 20), date(2021, 3, 10)
FINAL, CORRECTED, CANCELLED = Status.FINAL, Status.CORRECTED, Status.CANCELLED
SERIALS = itertools.count()


def said(value, status=FINAL, *, sent=(1,), patient=1, **more):
    """A creatinine of 08:00, which the extracts of the `sent` days of April gave."""
    usual = {"test": "creatinine", "day": DAY, "second": 8 * 3600, "listing": patient}
    return Version(
        serial=next(SERIALS),
        patient=patient,
        value=value,
        status=status,
        deliveries=frozenset((date(2021, 4, day), day) for day in sent),
        **usual | more,
    )


CASES = {
    "a later extract gives another value": ([said(5.0), said(1.2, sent=[2])], [1.2]),
    "a still later one repeats the first": ([said(5.0, sent=[1, 3]), said(1.2, sent=[2])], [5.0]),
    "values sent together are two draws": ([said(5.0), said(1.2, draw=1)], [5.0, 1.2]),
    "a correction outranks a later final": ([said(5.0, sent=[2]), said(1.2, CORRECTED)], [1.2]),
    "a version number outranks the status": (
        [said(5.0, CORRECTED, number=1, reference="R"), said(1.2, number=2, reference="R")],
        [1.2],
    ),
    "a cancellation takes only its value": (
        [said(5.0), said(1.2, draw=1), said(5.0, CANCELLED, sent=[2])],
        [1.2],
    ),
    "a cancellation in another unit": ([said(1.5), said(133 / 88.4, CANCELLED, sent=[2])], []),
    "a bare cancellation spares a later rerun": (
        [said(5.0), said(None, CANCELLED, sent=[2]), said(1.2, sent=[3])],
        [1.2],
    ),
    "a deletion knows only the identifier": (
        [
            said(5.0, reference="R"),
            said(None, CANCELLED, reference="R", patient=None, test=None, day=None),
        ],
        [],
    ),
    "an order's number is used again": (
        [said(3.0, reference="R", day=OTHER_DAY), said(1.2, reference="R", sent=[2])],
        [3.0, 1.2],
    ),
    "a FHIR id is never used again": (
        [
            said(3.0, reference="R", is_keyed=True, changed=1.0, day=OTHER_DAY, sent=[2]),
            said(1.2, reference="R", is_keyed=True, changed=2.0, patient=2),
        ],
        [1.2],
    ),
    "a moved result that is then cancelled is nobody's": (
        [
            said(5.0, reference="R"),
            said(5.0, CORRECTED, reference="R", patient=2, sent=[2]),
            said(5.0, CANCELLED, reference="R", patient=2, sent=[3]),
        ],
        [],
    ),
    "an original that comes after its cancelled correction is no rerun": (
        [
            said(1.0, CORRECTED, reference="R", changed=1.0),
            said(1.0, CANCELLED, reference="R", changed=2.0, sent=[2]),
            said(5.0, reference="R", sent=[3]),
        ],
        [],
    ),
    "a preliminary value waits": ([said(5.0, Status.PRELIMINARY)], []),
    "until it is confirmed": (
        [said(5.0, Status.PRELIMINARY), said(None, Status.CONFIRMED, sent=[2])],
        [5.0],
    ),
    "serum is preferred to whole blood": (
        [said(1.2, specimen="serum"), said(2.0, specimen="blood", sent=[2])],
        [1.2],
    ),
    "one value by two routes is one draw": ([said(1.2), said(1.2, reference="R", sent=[2])], [1.2]),
}


@pytest.mark.parametrize(("versions", "expected"), CASES.values(), ids=CASES)
def test_the_same_versions_stand_in_any_order(versions, expected):
    for order in itertools.permutations(versions):
        standing = sorted(what_stands(order), key=lambda version: (version.day, version.draw))
        assert [version.value for version in standing] == expected


def test_a_result_that_is_moved_leaves_the_wrong_patient():
    versions = [said(5.0, reference="R"), said(5.0, CORRECTED, reference="R", patient=2)]
    assert [version.patient for version in what_stands(versions)] == [2]
