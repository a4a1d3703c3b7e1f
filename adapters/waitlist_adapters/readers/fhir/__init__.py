from collections.abc import Sequence

from waitlist.domain.extract import Extract
from waitlist_adapters.readers.feeds import read_messages
from waitlist_adapters.readers.reading import Reading
from waitlist_adapters.readers.sources import Message


def read_fhir(messages: Sequence[Message], reading: Reading) -> Extract:
    from waitlist.domain.standing import without_store

    return without_store(read_messages(messages, reading))
