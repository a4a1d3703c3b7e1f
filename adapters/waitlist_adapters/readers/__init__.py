"""Reading a centre's files, registry extracts, FHIR feeds and data frames."""

from waitlist_adapters.readers.file_reader import FileReader

__all__ = ["FileReader"]
