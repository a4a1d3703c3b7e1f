"""A centre's own tables: listings, updates, or one row per result."""
