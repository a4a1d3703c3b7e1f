"""HL7 version 2: results from ORU messages, and deaths and merges from ADT."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import hl7

from waitlist.domain.errors import BadInput
from waitlist.domain.fields import LABS
from waitlist.domain.result import Status
from waitlist.domain.vocabulary import OTHER_TEST
from waitlist_adapters.readers import limits
from waitlist_adapters.readers.feeds.reports import (
    Fault,
    Feed,
    Place,
    Report,
    only_identifier,
    status_of,
)
from waitlist_adapters.readers.sources import Message
from waitlist_adapters.readers.terminology import Test

#: The other segments are not parsed.
_READ = ("MSH", "PID", "PV1", "MRG", "ORC", "OBR", "OBX", "SPM")
_SEGMENT = re.compile(r"[A-Z][A-Z0-9]{2}([^\w\s]|$)")
_MERGES = ("A18", "A30", "A34", "A36", "A40", "A47")
_ORDER_CANCELLED = ("CA", "CR", "OC")
_DISCHARGED_DEAD = ("20", "40", "41", "42")
_LOINC = ("LN", "LOINC", "")
_NUMBER = re.compile(r"[<>= ]*[.,]?\d")
_MOMENT = re.compile(r"(\d{4})(\d\d)?(\d\d)?(\d\d(?:\d\d){0,2}(?:\.\d+)?)?([-+]\d{4})?")
#: The library would log a field that has any other escape, and so a patient's data.
_PLAIN_ESCAPES = r"([^{0}]|{0}[FSTRE]{0})*"


def read_hl7(file: Message, feed: Feed) -> None:
    for number, segments in enumerate(_messages(file), start=1):
        place = Place(file.name, "message", number)
        try:
            _read_message(_parsed(segments), feed, place)
        except Fault as fault:
            feed.flag(place, fault)


@attrs.frozen
class _Segment:
    """A parsed segment. What it lacks, and HL7's null, read as empty text."""

    parsed: Any = ()

    @property
    def kind(self) -> str:
        return str(self.parsed[0])

    def __call__(self, field: int, component: int = 1) -> str:
        return next(self.repeats(field), {}).get(component, "")

    def repeats(self, field: int) -> Iterator[dict[int, str]]:
        """The components of each repeat of a field, by number."""
        for repeat in self.parsed[field] if field < len(self.parsed) else ():
            components = [repeat] if isinstance(repeat, str) else repeat
            yield dict(enumerate(map(self._plain, components), start=1))

    def moment(self, field: int) -> str:
        """A time in ISO 8601."""
        if not (found := _MOMENT.fullmatch(self(field))):
            return self(field)
        day = "-".join(filter(None, found.groups()[:3]))
        return f"{day}T{found[4]}{found[5] or ''}" if found[4] else day

    def _plain(self, component: Any) -> str:
        text = (component if isinstance(component, str) else "&".join(component)).strip()
        escape = self.parsed.esc
        if escape in text and re.fullmatch(_PLAIN_ESCAPES.format(re.escape(escape)), text):
            text = hl7.util.unescape(self.parsed, text)
        return "" if text == '""' else text


def _messages(file: Message) -> Iterator[list[str]]:
    """The segments of each message, with a batch's envelope checked and removed."""
    segments: list[str] = []
    in_batch: int | None = None
    for number, line in enumerate(file.text.decode().split("\n"), start=1):
        if not (line := line.strip(" \t\x0b\x1c\x1a\ufeff")):  # MLLP frames a message with two
            continue
        kind = line[:3]
        if not _SEGMENT.match(line) and (not segments or segments[-1][:3] in _READ):
            fix = "Export it again, with no line break inside a field."
            raise BadInput([f"{file.name}, line {number}: is not an HL7 segment. {fix}"])
        if kind == "MSH" and segments:
            yield segments
        if kind == "MSH":
            segments, in_batch = [line], None if in_batch is None else in_batch + 1
        elif kind == "BHS":
            in_batch = 0
        elif kind == "BTS":
            stated = re.match(r"\d{0,9}", line[4:])
            in_batch = in_batch if stated and stated[0] and int(stated[0]) != in_batch else None
            _check_batch_ended(in_batch, file)
        elif segments and _SEGMENT.match(line):
            segments.append(line)
    _check_batch_ended(in_batch, file)
    if segments:
        yield segments


def _check_batch_ended(in_batch: int | None, file: Message) -> None:
    if in_batch is not None:
        fault = f"is incomplete, as no BTS segment closes a batch of {in_batch:,} messages"
        raise BadInput([f"{file.name}: {fault}. Copy it again."])


def _parsed(segments: list[str]) -> list[_Segment]:
    header = segments[0]
    marks = header[3 : header.find(header[3:4], 4)]
    if len(set(marks)) != len(marks) or not re.fullmatch(r"[^\w\s]{4,6}", marks):
        raise Fault("MSH", "does not declare its separators. Export it again.")
    wanted = [
        s[: limits.SEGMENT_CHARACTERS] if _is_document(s) else s for s in segments if s[:3] in _READ
    ]
    if max(map(len, wanted)) > limits.SEGMENT_CHARACTERS:
        raise Fault("segment", f"is over the limit of {limits.SEGMENT_CHARACTERS:,} characters.")
    return list(map(_Segment, hl7.parse("\r".join(wanted))))


def _is_document(segment: str) -> bool:
    """Whether it is a report in words or an attached file, of which the start is enough."""
    return bool(re.match(r"OBX(.)\d*\1(ED|FT|TX)\1", segment))


def _read_message(segments: list[_Segment], feed: Feed, place: Place) -> None:
    header = segments[0]
    kind, event = header(9), header(9, 2)
    if header(11) in ("T", "D"):
        feed.leave_out("messages that are marked as training or debugging")
        return
    if kind not in ("ORU", "ADT"):
        if not kind:
            raise Fault("MSH-9", "does not say what kind of message this is. Export it again.")
        feed.leave_out("messages other than ORU and ADT")
        return
    patients = list(_groups(segments, "PID"))
    if not patients:
        raise Fault("PID", "is missing, so the message names no patient. Export it again.")
    system = feed.reading.options.identifier_system
    for about in patients:
        person, visit = about[0], _first(about, "PV1")
        patient_id = _patient_id(person, 3, system)
        feed.add_person(patient_id, person.moment(7), person(8))
        died = person(30) == "Y" or (person(29) and person(30) != "N")
        died_here = visit(36) in _DISCHARGED_DEAD
        if patient_id and (died or died_here):
            feed.add_death(patient_id, person.moment(29) or (visit.moment(45) if died_here else ""))
        retired = _patient_id(_first(about, "MRG"), 1, system)
        if kind == "ORU":
            for order in _orders(about):
                for report in _reports(order, header, patient_id, feed):
                    try:
                        feed.add(report, place)
                    except Fault as fault:
                        feed.flag(place, fault)
        elif event in _MERGES and retired and patient_id:
            feed.add_merge(retired, patient_id)
        elif not (died or died_here):
            feed.leave_out("ADT messages that tell of no merge or death")


def _groups(segments: Sequence[_Segment], kind: str) -> Iterator[Sequence[_Segment]]:
    """Each segment of a kind, with those that follow it."""
    starts = [at for at, segment in enumerate(segments) if segment.kind == kind]
    for start, end in zip(starts, [*starts[1:], None], strict=False):
        yield segments[start:end]


def _orders(segments: Sequence[_Segment]) -> Iterator[Sequence[_Segment]]:
    """An order starts at its ORC, if it has one, and else at its OBR."""
    order: list[_Segment] = []
    for segment in segments:
        if segment.kind in ("ORC", "OBR") and not (order and order[-1].kind == "ORC"):
            yield order
            order = []
        order.append(segment)
    yield order


def _first(segments: Sequence[_Segment], kind: str) -> _Segment:
    return next((segment for segment in segments if segment.kind == kind), _Segment())


def _patient_id(segment: _Segment, field: int, system: str | None) -> str:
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
    return only_identifier((each[1] for each in chosen), f"{segment.kind}-{field}" if given else "")


def _reports(
    order: Sequence[_Segment], header: _Segment, patient_id: str, feed: Feed
) -> Iterator[Report]:
    """A result is known by its laboratory, its order's number and its test."""
    request, specimen, control = (_first(order, kind) for kind in ("OBR", "SPM", "ORC"))
    number = request(3) or control(3)
    cancelled = request(25) == "X" or control(1) in _ORDER_CANCELLED
    sampled = [request(15), specimen(4), specimen(4, 2)]
    collected = request.moment(7) or specimen.moment(17)
    whole_order = Report(
        patient_id=patient_id,
        test=Test(OTHER_TEST),
        status=Status.CANCELLED.value,
        collected=collected,
        issued=request.moment(22),
        changed=request.moment(22) or header.moment(7),
    )
    results = [segment for segment in order if segment.kind == "OBX"]
    if cancelled and number and not results:
        for lab in LABS:
            yield attrs.evolve(whole_order, test=Test(lab), reference=f"{header(4)}/{number}/{lab}")

    first_of_test: dict[str, str] = {}
    measured = {result(3) for result in results if _NUMBER.match(_value(result)[1])}
    for result in results:
        in_words = result(2) in ("ST", "TX", "FT") and not _NUMBER.match(result(5))
        if in_words and result(3) in measured and result(11) == "F":
            feed.leave_out("comments on results")
            continue
        if result(11) == "U" and not result(5):
            feed.leave_out("results made final without being sent again")
            continue
        test = _test(result, sampled, feed)
        stated = result(11)
        status = (
            Status.CANCELLED.value
            if cancelled
            else status_of(stated if test.name != OTHER_TEST else "F")
        )
        name = result(3) if test.name == OTHER_TEST else test.name
        which = f"{result(3)}/{result(4)}/{result(14)}"
        if first_of_test.setdefault(name, which) != which or result(4) not in ("", "1"):
            name = which
        comparator, value = _value(result)
        yield attrs.evolve(
            whole_order,
            test=test,
            status=status,
            reference=number and f"{header(4)}/{number}/{name}",
            collected=result.moment(14) or collected,
            # A result that is sent again is no newer for that, but a correction is.
            changed=request.moment(22)
            if status in (Status.FINAL, Status.PRELIMINARY)
            else whole_order.changed,
            value=value,
            comparator=comparator,
            unit=result(6, 2)
            if result(6, 3) not in ("", "UCUM", "ISO+") and result(6, 2)
            else result(6) or result(6, 2),
        )


def _test(result: _Segment, specimens: list[str], feed: Feed) -> Test:
    codings = [[result(3, at + part) for part in range(3)] for at in (1, 4)]
    loincs = [
        code for code, _, system in codings if system in _LOINC and re.fullmatch(r"\d+-\d", code)
    ]
    return feed.test(loincs, [name or code for code, name, _ in codings if name or code], specimens)


def _value(result: _Segment) -> tuple[str, str]:
    """The comparator and the text of a result. A range or a ratio is no value."""
    if result(2) == "SN" and (result(5, 2) or result(5, 3)):
        return result(5), "" if result(5, 3) else result(5, 2)
    return "", "" if result(2) in ("CE", "CWE", "ED", "RP") else result(5)
