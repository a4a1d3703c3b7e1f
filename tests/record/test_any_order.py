"""Files, HL7, FHIR and typed changes give the record of a plain model, however they arrive.

Each run makes up what a hospital has said. The state machine then delivers it in any order, in any
portions and any number of times, and after each step the store must agree with `Model`.
"""

import itertools
import json
from datetime import date, datetime, timedelta

import attrs
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

PATIENTS = ("P1", "P2", "P3")
#: A second record number of P1, which is on no list, and somebody else who is on none.
DUPLICATE, STRANGER = "D1", "X1"
LISTED_ON, FIRST_DRAW = date(2021, 1, 4), datetime(2021, 2, 1, 8)
EXTRACT_DAYS = [date(2021, 4, day) for day in (1, 8, 15, 22)]
#: What each list says of one more patient, who has a transplant and is then listed again under the
#: same identifier and a new record number: the number, the listing date and the day of removal.
RELISTED = dict(
    zip(
        EXTRACT_DAYS,
        [
            ("R1", LISTED_ON, None),
            ("R1", LISTED_ON, date(2021, 4, 5)),
            ("R2", date(2021, 4, 10), None),
            ("R2", date(2021, 4, 11), None),
        ],
        strict=True,
    )
)


@attrs.frozen
class Version:
    """One version of a creatinine. With no `value`, it takes the result back."""

    route: str
    result: str
    number: int
    patient: str
    drawn: datetime
    value: float | None

    @property
    def stage(self):
        return 2 if self.value is None else min(self.number - 1, 1)


def as_csv(versions):
    rows = [
        f"{v.result},{v.number},{v.patient},{v.drawn},creatinine,{v.value or ''},mg/dL,"
        + ("final", "corrected", "cancelled")[v.stage]
        for v in versions
    ]
    return "\n".join(["result_id,version,patient_id,date,test,value,unit,result_status", *rows])


def as_hl7(versions):
    return "".join(
        f"MSH|^~\\&|LAB|H|||202103{v.number:02}0900||ORU^R01|{v.result}-{v.number}|P|2.5\r"
        f"PID|1||{v.patient}^^^H^MR\r"
        f"OBR|1||{v.result}||||{v.drawn:%Y%m%d%H%M}{'|' * 15}202103{v.number:02}0900\r"
        f"OBX|1|NM|2160-0^Creatinine^LN||{v.value or ''}|mg/dL|||||{'FCW'[v.stage]}\r"
        for v in versions
    )


def as_fhir(versions):
    resources = [
        {
            "resourceType": "Observation",
            "id": v.result,
            "meta": {"versionId": str(v.number)},
            "status": ("final", "corrected", "entered-in-error")[v.stage],
            "code": {"coding": [{"system": "http://loinc.org", "code": "2160-0"}]},
            "subject": {"reference": f"Patient/{v.patient}"},
            "effectiveDateTime": v.drawn.isoformat(),
        }
        | ({"valueQuantity": {"value": v.value, "unit": "mg/dL"}} if v.value else {})
        for v in versions
    ]
    entries = [{"resource": resource} for resource in resources]
    return json.dumps({"resourceType": "Bundle", "type": "history", "entry": entries})


ROUTES = {"csv": as_csv, "hl7": as_hl7, "fhir": as_fhir}


def made_up_results(random):
    """Each result has up to three versions. All draws differ in day, and all values differ."""
    days, values = itertools.count(), (round(1 + n / 100, 2) for n in itertools.count())
    for result, route in enumerate([*ROUTES] * 3):
        patient, drawn = random.choice(PATIENTS), FIRST_DRAW + timedelta(next(days))
        count = random.randint(1, 3)
        for number in range(1, count + 1):
            # HL7 has no version numbers, so there a correction changes only the value.
            if number > 1 and route != "hl7":
                patient = random.choice([*PATIENTS, STRANGER])
                drawn = FIRST_DRAW + timedelta(next(days))
            value = None if number == count > 1 and random.random() < 0.4 else next(values)
            yield Version(route, f"R{result}", number, patient, drawn, value)


def made_up_list(random, day):
    """The blood type and the day of any death of each patient, right or wrong."""
    died_on = [None, None, day - timedelta(3)]
    return {name: (random.choice("OAB"), random.choice(died_on)) for name in PATIENTS}


@attrs.define
class Model:
    """The newest list stands, and the highest version of each result, unless a person typed."""

    lists: dict = attrs.field(factory=dict)
    versions: set = attrs.field(factory=set)
    typed: dict = attrs.field(factory=dict)

    def listings(self):
        return self.lists[max(self.lists)]

    def relistings(self):
        """Only the list with the transplant shows that there are two, and not a corrected date."""
        days = {max(self.lists), *({EXTRACT_DAYS[1]} & self.lists.keys())}
        return {RELISTED[day] for day in days}

    def labs(self):
        latest = {v.result: v for v in sorted(self.versions, key=lambda v: v.number)}
        labs = {(v.patient, v.drawn): v.value for v in latest.values() if v.patient in PATIENTS}
        return {place: value for place, value in (labs | self.typed).items() if value}


class Deliveries(RuleBasedStateMachine):
    def __init__(self, centre, source):
        super().__init__()
        self.centre, self.source, self.model = centre, source, Model()

    def ingest(self, text, **options):
        self.centre.ingest(text.encode(), source=self.source, accept=True, **options)

    @initialize(random=st.randoms(use_true_random=True))
    def begin(self, random):
        self.random, self.results = random, list(made_up_results(random))
        self.lists = {day: made_up_list(random, day) for day in EXTRACT_DAYS}
        self.a_list_arrives()

    @rule()
    def a_list_arrives(self):
        day = self.random.choice(EXTRACT_DAYS)
        rows = [
            f"L{name},{name},{LISTED_ON},{blood},{'died' if died else 'waiting'},{died or ''}"
            for name, (blood, died) in self.lists[day].items()
        ]
        number, listed_on, ended = RELISTED[day]
        rows.append(
            f"LR,{number},{listed_on},O,{'transplant' if ended else 'waiting'},{ended or ''}"
        )
        header = "listing_id,patient_id,listed_on,blood_type,status,removed_on"
        self.ingest("\n".join([header, *rows]), extracted_on=day, changes_only=False)
        self.model.lists[day] = self.lists[day]

    @rule(route=st.sampled_from(list(ROUTES)), most=st.integers(1, 4))
    def some_results_arrive(self, route, most):
        chosen = self.random.sample([v for v in self.results if v.route == route], min(most, 3))
        self.ingest(ROUTES[route](chosen))
        self.model.versions.update(chosen)

    @rule()
    def a_person_types_a_value(self):
        """At the time of some result, whether or not that has arrived."""
        patient, drawn = self.random.choice(PATIENTS), self.random.choice(self.results).drawn
        value = self.random.randint(200, 290) / 100
        self.centre.update(patient, date=drawn, creatinine=value, source=self.source)
        self.model.typed[patient, drawn] = value

    @rule()
    def a_merge_arrives(self):
        self.ingest(f"old_patient_id,new_patient_id\n{DUPLICATE},P1")
        self.results = [
            attrs.evolve(v, patient=DUPLICATE)
            if v.patient == "P1" and v not in self.model.versions
            else v
            for v in self.results
        ]

    @invariant()
    def the_store_agrees_with_the_model(self):
        history = self.centre.history()
        history = history.take(history.listings["source"] == self.source)
        rows = list(history.listings.records())
        labs = {
            (rows[u["listing"]]["patient_id"], _moment(u)): u["creatinine"]
            for u in history.updates.records()
        }
        model = attrs.evolve(self.model, versions={_under_p1(v) for v in self.model.versions})
        assert labs == model.labs()
        theirs = [row for row in rows if row["patient_id"] in PATIENTS]
        assert {
            r["patient_id"]: (r["blood_type"], r["removed_on"]) for r in theirs
        } == model.listings()
        assert {
            (r["patient_id"], r["listed_on"], r["removed_on"]) for r in rows if r not in theirs
        } == model.relistings()
        waiting = [row for row in rows if row in theirs or not row["removed_on"]]
        assert {(r["followed_until"], r["dropped_on"]) for r in waiting} == {
            (max(model.lists), None)
        }


def _moment(update):
    return datetime.combine(update["date"], datetime.min.time()) + timedelta(
        seconds=update["second"]
    )


def _under_p1(version):
    return attrs.evolve(version, patient="P1") if version.patient == DUPLICATE else version


def test_any_order_split_and_repetition_gives_the_models_record(empty):
    sources = (f"hospital {n}" for n in itertools.count())
    briefly = settings(
        max_examples=5,
        stateful_step_count=25,
        suppress_health_check=list(HealthCheck),
        phases=[Phase.generate],
    )
    run_state_machine_as_test(lambda: Deliveries(empty, next(sources)), settings=briefly)
    assert empty.verify().ok
