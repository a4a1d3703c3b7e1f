"""Lab results from FHIR R4 Observations, in Bundles or NDJSON."""

from waitlist_adapters.readers.fhir.feed import read_fhir

__all__ = ["read_fhir"]
