"""What happens to a candidate at a time or over a period, as opposed to what is measured."""

import attrs


@attrs.frozen
class EventKind:
    """One kind of event. The store holds its name as text, so a new kind needs no migration."""

    name: str
    #: The only values that its `text` may take, if it is not free.
    levels: tuple[str, ...] = ()
    #: It concerns one stay on the list, and so does not pass to the patient's next listing.
    of_listing: bool = False
    #: It follows a transplant, and so belongs to the listing that ended before it.
    after_transplant: bool = False


#: One treatment, and one run of continuous filtration, whose `value` may give its hours.
DIALYSIS = EventKind("dialysis")
CONTINUOUS_DIALYSIS = EventKind("continuous_dialysis")
#: The listing is inactive from its date, and active again on the day that it ends.
HOLD = EventKind("hold", of_listing=True)
#: Its `value` is the score granted, and it ends on its last day.
EXCEPTION = EventKind("exception", of_listing=True)
#: The meeting's decision on a living donor. No model reads it.
REFERRAL = EventKind(
    "referral", levels=("referred", "declined", "no donor", "not suitable"), of_listing=True
)
#: After a transplant, the patient was seen alive, or the graft failed.
CONTACT = EventKind("contact", after_transplant=True)
GRAFT_FAILURE = EventKind("graft_failure", after_transplant=True)

#: Every kind by name. One that is added here can be typed with `update`, read from a table of
#: events, and is shown by `Centre.patient` and the SQL view of events.
EVENT_KINDS = {
    kind.name: kind
    for kind in (
        DIALYSIS,
        CONTINUOUS_DIALYSIS,
        HOLD,
        EXCEPTION,
        REFERRAL,
        CONTACT,
        GRAFT_FAILURE,
    )
}
