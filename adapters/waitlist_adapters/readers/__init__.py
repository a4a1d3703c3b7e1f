"""Reading a centre's files, registry extracts, FHIR feeds and data frames.

`opening` turns each type of file into tables or messages. `centre`, `registries` and `feeds` say
what those mean, and `file_reader` chooses among them.
"""

from waitlist_adapters.readers.file_reader import FileReader

__all__ = ["FileReader"]
