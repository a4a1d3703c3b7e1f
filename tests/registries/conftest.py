import csv

import pytest

from waitlist.domain.ports.reader import ReadOptions
from waitlist_adapters.readers import FileReader


@pytest.fixture
def deliver(tmp_path):
    """Writes each named list of rows as a CSV file, and reads the folder."""

    def read(tables, mapping=None, **options):
        for name, rows in tables.items():
            with (tmp_path / f"{name}.csv").open("w", newline="") as file:
                writer = csv.DictWriter(file, list(dict.fromkeys(k for row in rows for k in row)))
                writer.writeheader()
                writer.writerows(rows)
        if mapping:
            options["mapping"] = tmp_path / "mapping.toml"
            options["mapping"].write_text(mapping)
        return FileReader().read([tmp_path], ReadOptions(**options))

    return read
