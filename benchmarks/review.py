"""Whether monitoring speaks when it should, and whether the worklist finds those who die waiting.

python -m benchmarks.review monitoring [--seeds 40]
python -m benchmarks.review worklist [--listings 17551]
"""

import argparse
import tempfile
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path

import attrs
import numpy as np

import waitlist
from waitlist import SimulationSettings, simulate
from waitlist.application.monitoring.monitor import monitor
from waitlist.domain.outcomes import Cause
from waitlist.domain.table import days_between, positions
from waitlist.research.simulation.settings import PRESETS

END = date(2024, 12, 31)
TRAINED = END - timedelta(360)
MONTHS = [TRAINED + timedelta(30 * month) for month in range(13)]
SHIFTED_AFTER = 6  # months

STEADY = SimulationSettings(centres=1, centre_effect=0)
SHIFT_ON = MONTHS[SHIFTED_AFTER] + timedelta(1)
WORLDS = {
    "Nothing changes": STEADY,
    "Transplant rate halves": attrs.evolve(STEADY, shift=0.5, shift_on=SHIFT_ON),
    "Transplant rate doubles": attrs.evolve(STEADY, shift=2, shift_on=SHIFT_ON),
    "Organ supply wanders": SimulationSettings(centres=1),
}


@contextmanager
def trained_centre(listings, seed, settings):
    """A simulated list with the default model, trained a year before the end."""
    with tempfile.TemporaryDirectory() as folder, waitlist.connect(Path(folder) / "c.db") as centre:
        centre.ingest(simulate(listings, seed=seed, until=END, settings=settings).extract)
        centre.train(until=TRAINED)
        yield centre


@attrs.frozen
class StoreAsOf:
    """A store that does not yet know what happens after a day."""

    store: object
    day: date

    def history(self, **which):
        return self.store.history(**which).until(self.day)

    def __getattr__(self, name):
        return getattr(self.store, name)


def monthly_alarms(seed, settings):
    """Score and monitor every 30 days for a year. Give each check's alarm and drift."""
    with trained_centre(4_000, seed, settings) as centre:
        checks = []
        for month in MONTHS:
            centre.score(on=month, days=[30])
            if month > TRAINED:
                result = monitor(StoreAsOf(centre.store, month))
                checks.append((not result.ok, any(one.drifted for one in result.drift)))
    return np.array(checks).T


def monitoring(steady_seeds):
    """False alarms are rare, so the steady world gets four times the seeds of the others."""
    print(
        "| World | Checks with an alarm | Centres alarmed in months 1-6 | In months 7-12 "
        "| Median months from the shift | Checks that name drift |\n|---|--:|--:|--:|--:|--:|"
    )
    for name, settings in WORLDS.items():
        seeds = steady_seeds if settings is STEADY else max(steady_seeds // 4, 1)
        alarms, drifts = np.stack([monthly_alarms(s, settings) for s in range(seeds)], axis=1)
        early, late = np.hsplit(alarms, [SHIFTED_AFTER])
        waited = np.where(late.any(axis=1), late.argmax(axis=1) + 1, np.inf)
        delay = f"{np.median(waited):g}" if settings.shift_on else ""
        alarmed = " | ".join(f"{part.any(axis=1).sum()} of {seeds}" for part in (early, late))
        print(
            f"| {name} | {alarms.mean():.1%} | {alarmed} | {delay} | {drifts.mean():.1%} |",
            flush=True,
        )


def found_by_each(centre, history, on, within):
    """Of those under MELD 25: who is listed, who then dies waiting, and whom top MELD takes.

    MELD takes as many as the worklist does. Those tied at its last score count in proportion.
    """
    rows = centre.waiting(on=on)
    rows = rows.take(rows["meld3"] < 25)
    row = positions(rows["listing_id"], history.listings["listing_id"])
    days = days_between(np.datetime64(on), history.end[row])
    listed, meld = rows["referral"] != "", rows["meld3"]
    last = np.sort(meld)[-listed.sum()]
    above, tied = meld > last, meld == last
    by_meld = above + tied * (listed.sum() - above.sum()) / tied.sum()
    return np.array([listed, (history.cause[row] == Cause.DEATH) & (days <= within), by_meld])


def worklist(listings):
    """The year after training, as one span and as four quarters, so that no death counts twice."""
    print(
        "| World | Died within | Candidates | Listed | Deaths | Found by the worklist "
        "| Found by top MELD | Gain (95% interval) |\n|---|--:|--:|--:|--:|--:|--:|--:|"
    )
    for preset in ("registry", "scarce", "volatile"):
        with trained_centre(listings, 0, PRESETS[preset]) as centre:
            history = centre.history()
            for within in (90, 360):
                starts = [TRAINED + timedelta(days) for days in range(0, 360, within)]
                found = [found_by_each(centre, history, on, within) for on in starts]
                listed, died, by_meld = np.hstack(found)
                gain = died * (listed - by_meld)
                margin = 1.96 * np.linalg.norm(gain - gain.mean())
                counts = (len(died), listed.sum(), died.sum(), died @ listed, died @ by_meld)
                cells = " | ".join(f"{count:,.0f}" for count in counts)
                more = "{:+.0f} ({:+.0f} to {:+.0f})".format(*gain.sum() + margin * np.r_[0, -1, 1])
                print(f"| {preset} | {within} days | {cells} | {more} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=["monitoring", "worklist"])
    parser.add_argument("--seeds", type=int, default=40, help="centres in the steady world")
    parser.add_argument("--listings", type=int, default=17_551, help="for the worklist")
    arguments = parser.parse_args()
    if arguments.part == "monitoring":
        monitoring(arguments.seeds)
    else:
        worklist(arguments.listings)


if __name__ == "__main__":
    main()
