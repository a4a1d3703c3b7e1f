"""Time and peak memory of every command, or of its Python call, at one or more sizes.

python -m benchmarks.commands [--listings 500 17551 230000] [--databases SQLite PostgreSQL]
                              [--interfaces command Python] [--only ingest score ...] [--studies]

Each size is trained on once, in the first column; the others import that model.
"""

import argparse
import shlex
import sys
from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

import waitlist
from benchmarks.measuring import WAITLIST, call_cost, print_table, process_cost
from benchmarks.stores import KINDS, databases, simulated_files

#: Name: the command's arguments, and the Python call. Each runs on a store of its own, in order.
DAILY = {
    "ingest": ("ingest {files}", "centre.ingest('{files}')"),
    "ingest, again": ("ingest {files}", "centre.ingest('{files}')"),
    "train": ("train --until {trained}", "centre.train(until='{trained}')"),
    "score, a week back": ("score --on {earlier} --format csv", "centre.score(on='{earlier}')"),
    "score": ("score --on {on} --format csv", "centre.score(on='{on}')"),
    "listings": ("listings --format csv", "centre.listings()"),
    "cohort": ("cohort mash", "centre.cohort('mash')"),
    "forecast": (
        "forecast {files} --on {on} --format csv",
        "centre.forecast('{files}', on='{on}')",
    ),
    "audit show": ("audit show {one}", "centre.audit('{one}')"),
    "audit changes": ("audit changes --format csv", "centre.changes()"),
    "audit replay": ("audit replay 2", "centre.replay(2)"),
    "audit misses": ("audit misses", "centre.misses()"),
    "audit models": ("audit models", "centre.model_changes()"),
    "audit verify": ("audit verify", "centre.verify()"),
    "waiting": ("waiting --run 2 --format csv", "centre.waiting(run=2)"),
    "worklist": ("worklist --run 2", "centre.worklist(run=2)"),
    "rising": ("rising --run 2", "centre.rising(run=2)"),
    "due": ("due --on {on}", "centre.labs_due(on='{on}')"),
    "candidate": ("candidate {one} --run 2", "centre.candidate('{one}', run=2)"),
    "whatif": ("whatif {one} inr=3 --on {on}", "centre.what_if('{one}', inr=3, on='{on}')"),
    "record": ("record {one}", "centre.record('{one}')"),
    "benefit": ("benefit --on {on} --format csv", "centre.benefit(on='{on}')"),
    "benefit, of one": ("benefit {one} --on {on}", "centre.benefit('{one}', on='{on}')"),
    "meetings --close": ("meetings --close --run 2", "centre.close_meeting(run=2)"),
    "decisions": ("decisions --run 2", "centre.decisions(run=2)"),
    "programme": ("programme --out {out}", "centre.programme(out='{out}')"),
    "monitor": ("monitor", "centre.monitor()"),
    "card": ("card --out {out}", "centre.model_card(out='{out}')"),
    "fhir": ("fhir --run 2", "centre.fhir(run=2)"),
    "report": ("report --run 2 --out {out}", "centre.report('{out}', run=2)"),
    "export": ("export --out {out}", "centre.export('{out}')"),
    "update": ("update {one} inr=3 --date {on}", "centre.update('{one}', inr=3, date='{on}')"),
    "withdraw": ("withdraw {one} inr --date {on}", "centre.withdraw('{one}', 'inr', date='{on}')"),
    "correct": ("correct {one} weight_kg=71.3", "centre.correct('{one}', weight_kg=71.3)"),
    "nightly": ("nightly {files} --out {out}", "centre.nightly('{files}', out='{out}')"),
    "merge": ("merge {patient} NEW", "centre.merge('{patient}', 'NEW')"),
    "db backup": ("db backup {out}/backup.db", "centre.backup('{out}/backup.db')"),
    "erase": ("erase {patient} --yes", "centre.erase('{patient}')"),
    "meld": ("meld {files}/updates.csv --format csv", None),
    "simulate": (
        "simulate --listings {listings} --seed 1 --out {out}",
        "waitlist.simulate({listings}, seed=1, until=date.today())",
    ),
}
STUDIES = {
    "ingest": DAILY["ingest"],
    "train": DAILY["train"],
    "recalibrate": ("recalibrate", "centre.recalibrate()"),
    "evaluate": ("evaluate --out {out}", "centre.evaluate('{out}')"),
    "study deepmash --quick": (
        "study deepmash --quick --out {out}",
        "centre.study_deepmash('{out}', quick=True)",
    ),
    "study meld3": ("study meld3 --out {out}", "centre.study_meld3('{out}')"),
    "allocate": ("allocate --out {out}", "centre.allocate(out='{out}')"),
}
#: Exit codes that are no refusal.
ALARMS = {"nightly": [0, 5], "monitor": [0, 1, 5]}
SETUP = "import waitlist\nfrom datetime import date\ncentre = waitlist.connect({url!r})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--listings", type=int, nargs="+", default=[500, 17_551, 230_000])
    parser.add_argument("--databases", nargs="+", default=KINDS, choices=KINDS)
    parser.add_argument(
        "--interfaces", nargs="+", default=["command"], choices=["command", "Python"]
    )
    parser.add_argument("--only", nargs="+", help="the names of the rows to run")
    parser.add_argument("--studies", action="store_true", help="the long research commands")
    arguments = parser.parse_args()
    jobs = STUDIES if arguments.studies else DAILY
    jobs = {name: jobs[name] for name in arguments.only or jobs}

    for listings in arguments.listings:
        with TemporaryDirectory() as scratch:
            files, columns = simulated_files(Path(scratch), listings, until=date.today()), {}
            for kind in arguments.databases:
                with databases(kind, Path(scratch)) as new:
                    for interface in arguments.interfaces:
                        costs = measured(jobs, interface, new(), files, listings)
                        columns[f"{kind}, {interface}"] = list(costs)
            rows = zip(jobs, *columns.values(), strict=True)
            print_table([f"{listings:,} listings", *columns], rows)


def measured(jobs: dict, interface: str, url: str, files: Path, listings: int) -> Iterator[object]:
    waiting = pl.read_csv(files / "listings.csv", infer_schema=False).filter(
        pl.col("outcome").is_null()
    )
    one, patient = waiting.select("listing_id", "patient_id").row(len(waiting) // 2)
    today, model = date.today(), files.with_name("model.safetensors")
    names = {"one": one, "patient": patient, "files": files, "listings": listings, "on": today}
    names |= {"earlier": today - timedelta(days=7), "trained": today - timedelta(days=8)}
    for name, (command, call) in jobs.items():
        if name == "train" and model.exists():
            with waitlist.connect(url) as centre:
                centre.import_model(model)
            yield ""
            continue
        with TemporaryDirectory() as out:
            try:
                if interface == "command":
                    arguments = shlex.split(command.format(**names, out=out))
                    stored = () if name in ("meld", "simulate") else ("--db", url)
                    codes = ALARMS.get(name, [0])
                    yield process_cost(WAITLIST, *arguments, *stored, codes=codes)[0]
                else:
                    setup = SETUP.format(url=url)
                    yield call_cost(setup, call.format(**names, out=out)) if call else ""
            except RuntimeError as error:
                print(error, file=sys.stderr)
                yield "refused"
        if name == "train":
            process_cost(WAITLIST, "models", "export", model, "--db", url)


if __name__ == "__main__":
    main()
