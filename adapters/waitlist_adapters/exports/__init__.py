"""Files that leave the store: tables, templates, and the layouts of hospitals and registries."""
