"""A small made-up hospital's true history, written without sight of the reader's code."""

import csv
import random
from datetime import date, datetime, time, timedelta
from types import SimpleNamespace as Row

NIGHTS = [date(2025, 10, 27), date(2025, 11, 4), date(2025, 11, 24)]
LABS = {  # lowest, highest, decimals
    "bilirubin": (0.6, 9, 1),
    "creatinine": (0.6, 2.8, 2),
    "inr": (1, 2.6, 1),
    "sodium": (126, 142, 0),
    "albumin": (2.2, 4, 1),
}
SI = {"bilirubin": 17.1, "creatinine": 88.4, "albumin": 10}
DECOYS = {"direct": (0.1, 0.5), "urine": (3, 25), "urine_sodium": (95, 120), "fluid": (0.5, 1.5)}
ENDS = ["transplant", "death", "too_sick", "improved", "living_donor", "transferred", "other"]
DIAGNOSES = ["alcohol", "MASH", "HCV", "HCC", "PSC", "PBC", "autoimmune"]


def days(count):
    return timedelta(days=count)


class Hospital:
    """Candidates, and every event with the day on which the hospital's systems learned it."""

    def __init__(self, seed, size=28):
        self.random = random.Random(seed)
        self.people, self.results, self.statuses, self.runs, self.exceptions = [], [], [], [], []
        for number in range(size):
            self.add(number)

    def add(self, number):
        pick = self.random
        listed = NIGHTS[0] - days(pick.randint(90, 300) if number else -3)
        who = Row(
            mrn=f"{pick.randrange(10**5, 10**7):08}",
            key=str(7100 + number),
            born=listed - days(pick.randint(30 * 365, 70 * 365)),
            sex=pick.choice("FM"),
            blood=pick.choice(["O", "A", "B", "AB"]),
            diagnosis=pick.choice(DIAGNOSES),
            listed=listed,
            end=ENDS[number // 3 % len(ENDS)] if number % 3 == 1 else None,
        )
        who.ended = who.end and NIGHTS[0] + days(pick.randint(-40, 25))
        self.people.append(who)
        last = who.ended - days(1) if who.ended else NIGHTS[-1]
        self.statuses.append(Row(who=who, day=listed, active=True))
        if number % 4 == 2:
            pause = NIGHTS[0] + days(pick.randint(-25, 5))
            for day, active in (pause, False), (pause + days(pick.randint(10, 50)), True):
                if day <= last:
                    self.statuses.append(Row(who=who, day=day, active=active))
        if number % 5 == 3:
            first = NIGHTS[0] - days(pick.randint(20, 45))
            for step in range(pick.randint(8, 30)):
                if (day := first + days(step // 3 * 7 + step % 3 * 2)) <= last:
                    self.runs.append(Row(who=who, day=day))
        if who.diagnosis == "HCC" and not who.end and number:
            start = NIGHTS[0] - days(pick.choice([30, 80, 85]))
            self.exceptions.append(Row(who=who, day=start, until=start + days(90), score=27))
        usual = {lab: pick.uniform(low, high) for lab, (low, high, _) in LABS.items()}
        day = listed
        while day <= last:
            self.draw(who, day, usual)
            day += days(pick.randint(6, 25))

    def draw(self, who, day, usual):
        pick = self.random
        at = datetime.combine(day, time(pick.randint(5, 15), pick.randrange(60)))
        panel = len(self.results)

        def report(test, value, status="final", later=0, key=None):
            key = key or 880000 + len(self.results)
            result = Row(who=who, at=at, test=test, value=value, status=status, key=key)
            result.day, result.panel = day + days(later), panel
            self.results.append(result)
            return key

        for lab, (_, _, decimals) in LABS.items():
            spread = 0.02 if lab == "sodium" else 0.15
            value = round(usual[lab] * pick.uniform(1 - spread, 1 + spread), decimals)
            wrong = round(value * (1.05 if lab == "sodium" else 1.4), decimals)
            luck = pick.random() if day > who.listed else 1
            if luck < 0.08:
                report(lab, value, "corrected", pick.randint(1, 9), report(lab, wrong))
            elif luck < 0.14:
                report(lab, wrong, "cancelled", pick.randint(1, 9), report(lab, wrong))
            else:
                report(lab, None if luck < 0.18 else value)
        at += timedelta(hours=1)
        for decoy, limits in DECOYS.items():
            if pick.random() < 0.3:
                report(decoy, round(pick.uniform(*limits), 1))

    def on(self, night, since=date.min):
        """What a query run on `night` sees; `new` holds the results filed after `since`."""

        def known(events):
            return [event for event in events if event.day <= night]

        standing = list({result.key: result for result in known(self.results)}.values())
        people = [self.state(who, night, standing) for who in self.people if who.listed <= night]
        return Row(
            night=night,
            number=NIGHTS.index(night),
            people=people,
            standing=standing,
            new=[result for result in known(self.results) if result.day > since],
            statuses=known(self.statuses),
            runs=known(self.runs),
            exceptions=known(self.exceptions),
        )

    def state(self, who, night, standing):
        now = Row(**vars(who))
        if not who.ended or who.ended > night:
            now.end = now.ended = None
        good = [r for r in standing if r.who is who and r.value and r.status != "cancelled"]
        now.labs = {result.test: result for result in sorted(good, key=lambda r: r.at)}
        now.active = [s.active for s in self.statuses if s.who is who and s.day <= night][-1]
        drawn = now.labs["creatinine"].at.date()
        now.dialysis = sum(r.who is who and 0 <= (drawn - r.day).days < 7 for r in self.runs) >= 2
        now.exception = any(e.who is who and e.day <= night <= e.until for e in self.exceptions)
        return now


def si(result):
    """A result's value in SI units."""
    return result.value and round(result.value * SI.get(result.test, 1), 1)


def write(path, rows, columns, delimiter=","):
    """Write `rows`, with a function or a constant for each header."""
    with path.open("w", newline="", encoding="utf-8") as file:
        out = csv.writer(file, delimiter=delimiter)
        out.writerow(columns)
        out.writerows(
            [cell(r) if callable(cell) else cell for cell in columns.values()] for r in rows
        )


def differences(listings, seen, without=()):
    """Where stored listings differ from the truth, as (patient, field, stored, true)."""
    stored = {row["patient_id"] or row["listing_id"]: row for row in listings}
    found = [("all", "count", len(stored), len(seen.people))] * (len(stored) != len(seen.people))
    for who in seen.people:
        row = stored.get(who.mrn) or stored.get(who.key) or {}
        true = {"listed_on": who.listed, "removed_on": who.ended, "removal": who.end}
        true |= {"sex": who.sex, "blood_type": who.blood, "diagnosis": who.diagnosis}
        if not who.end:
            true |= {lab: who.labs[lab].value for lab in LABS}
            true |= {name: getattr(who, name) for name in ("active", "dialysis", "exception")}
        for field, value in true.items():
            got = row.get(field)
            close = isinstance(value, float) and got is not None and abs(got - value) < 0.011
            if got != value and not close and field not in without:
                found.append((who.mrn, field, got, value))
    return found
