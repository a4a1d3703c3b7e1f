"""Results, deaths and merges from messages: FHIR R4 and HL7 version 2."""

from collections.abc import Mapping, Sequence

from waitlist.domain.extract import Extract
from waitlist_adapters.readers.feeds.feed import Feed
from waitlist_adapters.readers.feeds.fhir import read_fhir
from waitlist_adapters.readers.feeds.reports import TABLE
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Message

__all__ = ["TABLE", "read_messages"]


def read_messages(
    messages: Sequence[Message], reading: Reading, held: Sequence[Mapping[str, str | None]] = ()
) -> Extract:
    """Read messages, and the cells of any rows that were `held` from earlier ones."""
    feed = Feed(reading)
    for cells in held:
        feed.add_held(cells)
    read_fhir([message for message in messages if not message.is_hl7], feed)
    if in_hl7 := [message for message in messages if message.is_hl7]:
        from waitlist_adapters.readers.feeds.hl7v2 import read_hl7

        for message in in_hl7:
            read_hl7(message, feed)
    return feed.extract("hl7" if in_hl7 else "fhir" if messages else TABLE)
