"""HL7 version 2: results from ORU and OUL messages, and deaths and merges from ADT.

The numbers of tables are those of the standard.
"""

import re
from collections.abc import Iterator, Sequence

from waitlist.domain.fields import LABS
from waitlist.domain.result import Status
from waitlist_adapters.readers.cells import shown
from waitlist_adapters.readers.feeds.feed import Feed
from waitlist_adapters.readers.feeds.hl7_syntax import Segment, messages_in, parsed
from waitlist_adapters.readers.feeds.reports import (
    LOINC_CODE,
    Fault,
    Report,
    bounded,
    lines,
    only_identifier,
)
from waitlist_adapters.readers.sources import Message
from waitlist_adapters.readers.terminology.specimens import fluids_in, specimen_of

Segments = Sequence[Segment]

#: Table 0103: debugging, non-production testing, training and validation.
_NOT_PRODUCTION = ("D", "N", "T", "V")
#: Table 0003: events that retire a patient's identifier. The others merge accounts or visits.
_MERGES = ("A18", "A30", "A34", "A36", "A39", "A40", "A46", "A47")
#: These were defined on MRG-4 and PID-2, which later versions replaced by MRG-1 and PID-3.
_OF_EXTERNAL_IDENTIFIERS = ("A39", "A46")
_UNLINK = "A37"
_LINK_OR_MOVE = ("A24", "A43")
#: In these OUL messages a specimen comes before its orders.
_SPECIMEN_FIRST = ("R22", "R23")
#: Table 0119.
_ORDER_CANCELLED = ("CA", "CR", "OC")
#: Table 0085: not asked for, and a detail of the order.
_NO_RESULT = ("N", "O")
#: Table 0112. It also calls 21 to 29 deaths, but American billing has given 21 another meaning.
_DISCHARGED_DEAD = ("20", "40", "41", "42")
_NUMBER = re.compile(r"[<>= ]*[.,]?\d")


def read_hl7(file: Message, feed: Feed) -> None:
    for number, segments in enumerate(messages_in(file.text, file.name), start=1):
        where = Report(file.name, f"message {number}")
        try:
            _read_message(parsed(segments, feed.reading.options.encoding), feed, where)
        except Fault as fault:
            feed.flag(where, fault)


def _read_message(segments: Segments, feed: Feed, where: Report) -> None:
    header = segments[0]
    kind, event, use = header(9), header(9, 2), header(11).upper()
    if use in _NOT_PRODUCTION:
        feed.leave_out("messages that are marked as training, debugging or testing")
        return
    if not kind:
        raise Fault("MSH-9", "does not say what kind of message this is. Export it again.")
    if kind not in ("ORU", "OUL", "ADT"):
        feed.leave_out("messages other than ORU, OUL and ADT")
        return
    if use not in ("P", ""):
        raise Fault("MSH-11", f"{shown(use)} is not a processing id. Send P for production.")
    patients = list(_groups(segments, "PID"))
    if not patients and kind != "OUL":
        raise Fault("PID", "is missing, so the message names no patient. Export it again.")
    if not patients:
        feed.leave_out("OUL messages that name no patient, as for quality control")

    system, sent = feed.reading.options.identifier_system, header.moment(7)
    where = where._replace(sent=sent, changed=_first(segments, "EVN").moment(2) or sent)
    patient_ids = [_patient_id(about[0], 3, system) for about in patients]
    if kind == "ADT" and event == _UNLINK and len(patient_ids) == 2 and all(patient_ids):
        feed.add_merge(where, *patient_ids, undone=True)
        return
    for about, patient_id in zip(patients, patient_ids, strict=True):
        whose, died_on = where._replace(patient_id=patient_id), _death(about)
        feed.add_person(whose, about[0].moment(7), about[0](8), died_on)
        if kind != "ADT":
            for order in _orders(about, event if kind == "OUL" else ""):
                _read_order(order, _of_order(order, header, whose), feed)
        elif event in _MERGES and all(pair := _merge(about, event, system)):
            feed.add_merge(where, *pair)
        elif event in (*_MERGES, *_LINK_OR_MOVE, _UNLINK):
            feed.leave_out("ADT messages that link or move records (see waitlist merge)")
        elif died_on is None:
            feed.leave_out("ADT messages that tell of no merge or death")


def _death(about: Segments) -> str | None:
    """When the patient died, which may be empty; None unless they did."""
    person, visit = about[0], _first(about, "PV1")
    if visit(36) in _DISCHARGED_DEAD:
        return person.moment(29) or visit.moment(45)
    return person.moment(29) if person(30) == "Y" or (person(29) and person(30) != "N") else None


def _merge(about: Segments, event: str, system: str | None) -> tuple[str, str]:
    """The retired identifier and the surviving one, from fields that belong together."""
    prior = _first(about, "MRG")
    old, new = (4, 2) if event in _OF_EXTERNAL_IDENTIFIERS and not prior(1) else (1, 3)
    return _patient_id(prior, old, system), _patient_id(about[0], new, system)


def _patient_id(segment: Segment, field: int, system: str | None) -> str:
    """The identifier that `system` assigned, or else the record number, or the only one."""
    given = [each for each in segment.repeats(field) if each.get(1)]
    if system:
        chosen = [each for each in given if system in each.get(4, "").split("&")]
    else:
        chosen = (
            [each for each in given if each.get(5) in ("MR", "MRN")]
            or [each for each in given if each.get(5, "") in ("", "PI", "PT")]
            or given
        )
    return only_identifier((each[1] for each in chosen), f"{segment.kind}-{field}")


def _orders(segments: Segments, laboratory_event: str) -> Iterator[Segments]:
    """The segments of each order, with its specimens. Each event of OUL has its own layout."""
    if laboratory_event in _SPECIMEN_FIRST and _first(segments, "SPM").kind:
        for specimen in _groups(segments, "SPM"):
            yield from ([*order, specimen[0]] for order in _groups(specimen, "OBR"))
    elif laboratory_event in (*_SPECIMEN_FIRST, "R24"):
        yield from _groups(segments, "OBR")
    else:  # an order starts at its ORC, if it has one, and else at its OBR
        order: list[Segment] = []
        for segment in segments[1:]:
            if segment.kind in ("ORC", "OBR") and not (order and order[-1].kind == "ORC"):
                yield from filter(None, [order])
                order = []
            order.append(segment)
        yield order


def _groups(segments: Segments, kind: str) -> Iterator[Segments]:
    """Each segment of a kind, with those that follow it."""
    starts = [at for at, segment in enumerate(segments) if segment.kind == kind]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        yield segments[start:end]


def _first(segments: Segments, kind: str) -> Segment:
    return next((segment for segment in segments if segment.kind == kind), Segment())


def _of_order(order: Segments, header: Segment, whose: Report) -> Report:
    """What holds for all the results of an order. Its `status` is empty unless it is cancelled."""
    request, control = _first(order, "OBR"), _first(order, "ORC")
    specimens = [segment for segment in order if segment.kind == "SPM"]
    sampled = request(15).split("&")[:2]
    sampled += filter(specimen_of, [request(15, 2), request(15, 3)])  # where some put its name
    sampled += [each(4, part) for each in specimens for part in (1, 2, 4, 5, 9)]
    number = request(3) or control(3)
    cancelled = request(25) == "X" or control(1) in _ORDER_CANCELLED or control(5) == "CA"
    is_control = any(each(11) not in ("", "P") for each in specimens)  # table 0369
    return whose._replace(
        specimens=lines(*sampled) if len(specimens) <= 1 else "",
        several_specimens=lines(*sampled) if len(specimens) > 1 else "",
        orders=lines(request(4, 2) or request(4), request(4, 5), request(4, 9)),
        noted=lines(*(fluids_in(each(3)) for each in order if each.kind == "NTE")),
        status=Status.CANCELLED.value if cancelled else "",
        panel=number and f"{header(4)}/{number}",
        collected=_first(order, "SPM").moment(17) or request.moment(7),
        issued=request.moment(22),
        changed=request.moment(22) or whose.sent,
        set_aside="results of control specimens" if is_control else "",
    )


def _read_order(order: Segments, common: Report, feed: Feed) -> None:
    """A result is known by its laboratory, its order's number and its test."""
    results = [segment for segment in order if segment.kind == "OBX"]
    for lab in LABS if common.status and common.panel and not results else ():
        feed.add(common._replace(names=lab))

    first_of_test: dict[str, str] = {}
    timed = bool(_first(order, "SPM")(17))
    measured = {result(3) for result in results if _NUMBER.match(_value(result)[1])}
    for result in results:
        in_words = result(2) in ("ST", "TX", "FT") and not _NUMBER.match(result(5))
        if in_words and result(3) in measured and result(11) == "F":
            feed.leave_out("comments on results")
        elif result(11) in _NO_RESULT:
            feed.leave_out("tests that were not asked for")
        else:
            report = _report(result, common, timed=timed)
            which = f"{result(3)}/{result(4)}/{result(14)}"
            first = first_of_test.setdefault(feed.meanings.lab_of(report) or result(3), which)
            if common.panel and (first != which or result(4) not in ("", "1")):
                report = report._replace(reference=f"{common.panel}/{which}")
            feed.add(report)


def _report(result: Segment, common: Report, *, timed: bool) -> Report:
    """`timed` says that the specimen's own segment gives the time of its collection."""
    codings = [[result(3, at + part) for part in range(3)] for at in (1, 4)]
    loincs = [c for c, _, of in codings if of in ("LN", "LOINC", "") and LOINC_CODE.fullmatch(c)]
    status = common.status or (Status.CONFIRMED.value if result(11) == "U" else result(11))
    observed = result.moment(14)
    is_later_step = timed or observed in (common.issued, result.moment(19))
    comparator, value = _value(result)
    is_local_unit = result(6, 3) not in ("", "UCUM", "ISO+")
    return common._replace(
        loincs=lines(*loincs),
        names=lines(*(name or code for code, name, _ in codings if name or code not in loincs)),
        local_codes=lines(*(code for code, _, _ in codings if code not in loincs)),
        status=status,
        collected=common.collected or observed,
        observed="" if is_later_step or not common.collected else observed,
        # A result that is sent again is no newer for that, but a correction is.
        changed=common.issued if status in ("F", "P", "R", "S", "I", "V", "B") else common.changed,
        value=value,
        comparator=comparator,
        unit=(result(6, 2) or result(6)) if is_local_unit else (result(6) or result(6, 2)),
    )


def _value(result: Segment) -> tuple[str, str]:
    """The comparator and the text of a result. A range or a ratio is no value."""
    if result(2) == "SN" and (result(5, 2) or result(5, 3)):
        return result(5), "" if result(5, 3) else result(5, 2)
    if result(2) in ("CE", "CWE", "CNE"):
        return "", bounded(result(5, 2), result(5, 9), result(5))
    return "", "" if result(2) in ("ED", "RP") else result(5)
