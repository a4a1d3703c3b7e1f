"""Results, deaths and merges from messages: FHIR R4 and HL7 version 2.

`fhir` and `hl7v2` turn each result into a `Report` of text, `meanings` turns that into a row of
results, and `feed` gathers the rows and their faults.
"""

from collections.abc import Mapping, Sequence

from waitlist.domain.extract import Extract
from waitlist_adapters.readers.feeds.feed import Feed
from waitlist_adapters.readers.feeds.fhir import read_fhir
from waitlist_adapters.readers.feeds.hl7v2 import read_hl7
from waitlist_adapters.readers.feeds.reports import TABLE
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Message

__all__ = ["TABLE", "read_messages"]


def read_messages(
    messages: Sequence[Message], reading: Reading, held: Sequence[Mapping[str, str]] = ()
) -> Extract:
    """Read messages, and the cells of any rows that were `held` from earlier ones."""
    feed, in_hl7 = Feed(reading), [message for message in messages if message.is_hl7]
    for cells in held:
        feed.add_held(**cells)
    read_fhir([message for message in messages if not message.is_hl7], feed)
    for message in in_hl7:
        read_hl7(message, feed)
    return feed.extract("hl7" if in_hl7 else "fhir" if messages else TABLE)
