"""Keep the waiting list in a host program's own database, and re-score as each lab arrives."""

from datetime import date
from pathlib import Path
from tempfile import TemporaryDirectory

import sqlalchemy as sa
from sqlalchemy.orm import Session

import waitlist

TODAY = date.today()
RAISE_ALERT = sa.text("INSERT INTO alerts VALUES (:listing_id, :death_91)")


def on_lab_result(session: Session, listing_id: str, **labs: float) -> dict:
    """What the host calls when the laboratory reports. It commits the session, or rolls it back."""
    centre = waitlist.connect(session, user="laboratory")
    centre.update(listing_id, date=TODAY, **labs)
    (forecast,) = centre.score([listing_id])
    if forecast["death_91"] > 0.1:
        session.execute(RAISE_ALERT, forecast)
    return forecast


def main(url: str) -> None:
    engine = sa.create_engine(url)  # the host's own; waitlist adds only tables named waitlist_*
    with engine.begin() as connection:
        connection.execute(sa.text("CREATE TABLE alerts (listing_id text, death float)"))
    with waitlist.connect(engine, user="transplant-app") as centre:
        centre.ingest(waitlist.simulate(800, seed=0, until=TODAY).extract)
        centre.train()
        before = next(iter(centre.score()))

    with Session(engine) as session, session.begin():
        after = on_lab_result(session, before["listing_id"], creatinine=2.9, inr=2.6)
    print(f"Death within 91 days: {before['death_91']:.1%}, now {after['death_91']:.1%}")

    # Any part of the host can read the forecasts with plain SQL.
    most_at_risk = sa.text(
        "SELECT listing_id, meld3, death FROM waitlist_current_forecasts "
        "WHERE within_days = 91 ORDER BY death DESC LIMIT 3"
    )
    with engine.connect() as connection:
        for listing_id, meld3, death in connection.execute(most_at_risk):
            print(f"{listing_id}: MELD 3.0 {meld3}, death within 91 days {death:.1%}")
    engine.dispose()


if __name__ == "__main__":
    with TemporaryDirectory() as folder:
        main(f"sqlite:///{Path(folder, 'host.db')}")
