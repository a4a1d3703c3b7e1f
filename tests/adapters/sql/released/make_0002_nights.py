"""How `0002-nights.zip` was made. It runs only under release 0.2.0: `python THIS.py FOLDER`.

The archive holds a database of invented patients, the files that went into it and those of the
next night, and what 0.2.0 itself exported `before` and `after` that night.
"""

import shutil
import subprocess
import sys
from datetime import date
from pathlib import Path

import waitlist
from waitlist.bootstrap import DefaultAdapters

CANDIDATES = (
    "PAT_MRN_ID,EPISODE_ID,BIRTH_DATE,SEX,Weight (kg),ABO,Center Waitlist Date,"
    "Waitlist Status,Removal Date,Removal Reason"
)
LABS = "PAT_MRN_ID,COMPONENT_NAME,ORD_VALUE,REFERENCE_UNIT,SPECIMN_TAKEN_TIME,RESULT_STATUS"
UNITS = {"BILIRUBIN": "mg/dL", "INR": "", "CREATININE": "mg/dL", "SODIUM": "mmol/L"}
NIGHTS = {1: "2024-03-01", 2: "2024-03-08", 3: "2024-03-15", 4: "2024-03-22"}


def candidates(night):
    rows = {
        n: f"{100 + n},E{n},19{50 + n}-05-17,{'FM'[n % 2]},80,O,2024-01-15,Active,,".split(",")
        for n in range(1, 19)
    }
    rows[1][4] = "80" if night == 1 else "74"
    rows[2][7:] = ["Removed", "2024-02-20", "Died"]  # a person takes this back
    if night >= 2:
        rows[3][7:] = ["Removed", "2024-03-05", "Deceased Donor Transplant"]
        rows[5][0] = "905"  # a changed record number
    if night >= 3:
        rows[19] = [*rows[3][:6], "2024-03-12", "Active", "", ""]
        rows[19][1] = "E19"
        rows[6][7] = "Inactive"
    if night == 4:
        rows[1][4] = "71"
        rows[14][7:] = ["Removed", "2024-03-14", "Died"]
        rows[18][7:] = ["Removed", "2024-03-20", "Died"]
    rows[8][2:4], rows[10][2:4] = rows[7][2:4], rows[9][2:4]  # two records of one person
    return [CANDIDATES, *map(",".join, rows.values())]


def labs(night):
    lines = [LABS]
    days = ["2024-01-15", "2024-02-26", "2024-03-04", "2024-03-13", "2024-03-19"][: night + 1]
    for number in range(1, 19):
        mrn = 905 if number == 5 and night >= 2 else 100 + number
        for week, day in enumerate(days[: {2: 2, 14: 4}.get(number)]):
            values = [2 + number / 10 + week, 1.2 + week / 10, 1 + number / 100, 138 - week]
            if (number, week) == (1, 1) and night >= 2:
                values[0] = 6.6  # the source corrects it
            for (test, unit), value in zip(UNITS.items(), values, strict=True):
                lines.append(f"{mrn},{test},{value:.2f},{unit},{day} 08:{number:02}:00,Final")
    lines.append("104,ALBUMIN,<1.5,g/dL,2024-02-26 08:04:00,Final")
    lines.append(
        f"104,SODIUM,121,mmol/L,2024-02-27 09:00:00,{'Cancelled' if night > 1 else 'Final'}"
    )
    return lines


def hospital(night):
    treated = ["02-21 10:00", "02-23 10:00", "03-01 10:00", "03-04 14:00", "03-14 10:00"]
    treated += ["03-16 10:00"]
    return {
        "candidates.csv": candidates(night),
        "lab_results.csv": labs(night),
        "dialysis.csv": [
            "PAT_MRN_ID,Treatment Date,Modality",
            *(f"111,2024-{at},Hemodialysis" for at in treated if f"2024-{at}" < NIGHTS[night]),
        ],
        "holds.csv": ["PAT_MRN_ID,Hold Start,Hold End", "112,2024-02-01,2024-02-14"],
        "exceptions.csv": [
            "PAT_MRN_ID,Approval Date,Exception Score,Expiration Date",
            f"113,2024-02-02,28,{'2024-08-01' if night == 4 else '2024-05-01'}",
        ],
    }


def clinic(night):
    """A list by record number alone, in SI units, with labs that have no date."""
    again = ["21,2023-03-14,F,55,,,120,40,north"] if night >= 2 else []
    return {
        "list.csv": [
            "MRN,Date listed,Sex,Age,Removal Date,Removal Reason,"
            "Creatinine (umol/L),Bilirubin (umol/L),team",
            "21,2022-10-20,F,55,2022-12-25,Condition improved,100,30,north",
            f"22,2022-11-21,M,60,,,{88.4 if night == 1 else 176.8},34.2,south",
            "23,2022-12-22,M,48,,,884,51.3,south",
            f"{24 if night < 3 else 74},2023-01-23,F,41,,,70,20,north",
            "25,2023-02-24,F,66,,,90,25,north",
            *again,
        ]
    }


def result(mrn, order, value, status, drawn="202403060900", issued="202403061200"):
    return [
        f"MSH|^~\\&|LAB|GENERAL|||{issued}||ORU^R01|{order}{status}{mrn}|P|2.5",
        f"PID|1||{mrn}^^^GENERAL^MR",
        f"OBR|1||{order}|CHEM|||{drawn}|||||||||||||||{issued}",
        f"OBX|1|NM|2160-0^Creatinine^LN||{value}|mg/dL|||||{status}",
    ]


def notice(event, *segments):
    return [f"MSH|^~\\&|ADT|GENERAL|||202403090900||ADT^{event}|{event}|P|2.5", *segments]


MESSAGES = {
    "results.hl7": [
        *result(101, "A1", 2.1, "F"),
        *result(104, "A2", 2.2, "F"),
        *result(106, "A3", 2.3, "F"),
        *result(112, "A4", 2.4, "F"),
        *result(113, "A5", 2.5, "F"),
        *result(115, "A6", 2.6, "F"),
    ],
    "corrections.hl7": [
        *result(101, "A1", 1.7, "C", issued="202403071200"),
        *result(104, "A2", 2.2, "W", issued="202403071200"),
        *result(111, "A3", 2.3, "C", issued="202403071200"),  # it was another patient's
    ],
    "notices.hl7": [
        *notice("A40", "PID|1||107^^^GENERAL^MR", "MRG|108^^^GENERAL^MR"),
    ],
    "death.hl7": notice("A08", "PID|1||114^^^GENERAL^MR" + "|" * 26 + "20240314|Y"),
    "later.hl7": [
        *result(112, "A4", 1.4, "C", issued="202403211200"),
        *result(113, "A5", 2.5, "W", issued="202403211200"),
        *result(115, "A6", 2.6, "C", drawn="202403050900", issued="202403211200"),
    ],
}


def write(folder, files):
    folder.mkdir(parents=True)
    for name, lines in files.items():
        if name.endswith(".csv"):
            lines = [f"{lines[0]},simulated", *(f"{line},yes" for line in lines[1:])]
        (folder / name).write_text("\n".join(lines) + "\n")


def set_today(day):
    DefaultAdapters.today = lambda _: date.fromisoformat(day)


def type_changes(centre):
    centre.correct("E2", outcome="waiting", reason="another patient died")
    centre.correct("E4", blood_type="A")
    centre.withdraw("E6", "weight_kg")
    centre.correct("E15", listed_on="2024-01-10")
    centre.correct("E16", outcome="too_sick", removed_on="2024-03-09")
    centre.update("E4", date="2024-03-04", inr=2.5, reason="repeated by hand")
    centre.withdraw("E6", "sodium", date="2024-02-26")
    centre.update("E1", date="2024-03-09", albumin=2.9, active=False)
    centre.update("E11", date="2024-03-09", creatinine=3.0)
    centre.update("E12", date="2024-03-09", referral="no donor")
    centre.merge("110", "109")
    centre.update("23", source="clinic", date="2022-12-22", creatinine="88.4 umol/L")
    centre.merge("24", "74", source="clinic")
    centre.erase("117")


def make(out):
    for night in NIGHTS:
        write(out / f"hospital-{night}", hospital(night))
        write(out / f"clinic-{night}", clinic(night))
    write(out / "messages", MESSAGES)
    simulate = [Path(sys.executable).with_name("waitlist"), "simulate", "--listings", "250"]
    simulate += ["--until", NIGHTS[1]]
    subprocess.run([*simulate, "--layout", "hospital", "--out", out / "simulated"], check=True)

    with waitlist.connect(out / "centre.db", user="coordinator") as centre:
        set_today(NIGHTS[1])
        centre.ingest(out / "simulated", source="simulated", extracted_on=NIGHTS[1])
        centre.train("cox")
        centre.ingest(out / "hospital-1", extracted_on=NIGHTS[1])
        centre.ingest(out / "clinic-1", source="clinic", extracted_on="2023-03-01", keep=["team"])
        centre.score()

        set_today("2024-03-10")
        centre.ingest(out / "hospital-2", extracted_on=NIGHTS[2])
        for extracted_on in ("2024-03-10", "2023-03-20"):  # the first is a mistake
            centre.ingest(out / "clinic-2", source="clinic", extracted_on=extracted_on)
        for name in ("results", "corrections", "notices"):
            centre.ingest(out / "messages" / f"{name}.hl7")
        centre.score()
        type_changes(centre)

        set_today(NIGHTS[3])
        centre.ingest(out / "hospital-3", extracted_on=NIGHTS[3])
        centre.ingest(out / "clinic-3", source="clinic", extracted_on="2023-04-01")
        centre.ingest(out / "messages" / "death.hl7")
        centre.score()
        centre.export(out / "before")
        (out / "head").write_text(centre.verify().head)
        centre.backup(out / "backup.db")

        set_today(NIGHTS[4])
        centre.ingest(out / "hospital-4", extracted_on=NIGHTS[4])
        centre.ingest(out / "clinic-4", source="clinic", extracted_on=NIGHTS[4])
        centre.ingest(out / "messages" / "later.hl7")
        centre.export(out / "after")
    for made in out.glob("centre.db*"):
        made.unlink()
    shutil.make_archive(Path(__file__).with_name("0002-nights"), "zip", out)


if __name__ == "__main__":
    make(Path(sys.argv[1]))
