"""`hooklag export --json` and `--csv`. The other destinations have end-to-end tests."""
import csv
import io
import json

import pytest

import every_field
from recordings import at, callback, hooklag, mark, save, traced

either_kind = pytest.mark.parametrize("name", ["a.db", "a.jsonl"])


def test_a_database_becomes_json_lines_with_marks_folded_in(tmp_path):
    queued = callback(1, "a")
    path = save(tmp_path / "a.db", traced(0, 9, queued, callback(2, "b"),
                                          mark(queued, "visible", 5)))
    rows = map(json.loads, hooklag("export", "--json", path, check=True).stdout.splitlines())
    assert [(row["event_id"], row["visible_at"]) for row in rows] == [("a", at(5)), ("b", None)]


@either_kind
def test_every_field_reaches_json(tmp_path, name):
    *full, empty = every_field.callbacks()
    done = hooklag("export", "--json", save(tmp_path / name, [*full, empty]), check=True)
    *found, found_empty = map(json.loads, done.stdout.splitlines())
    assert found == full
    assert every_field.as_row(found_empty) == every_field.as_row(empty)


@either_kind
def test_every_field_reaches_csv(tmp_path, name):
    records = every_field.callbacks()
    done = hooklag("export", "--csv", save(tmp_path / name, records), check=True)
    rows = [{column: cell or None for column, cell in row.items()}
            for row in csv.DictReader(io.StringIO(done.stdout))]
    assert rows == [every_field.as_row(each, integer=str, decimal="{:.3f}".format, truth=json.dumps)
                    for each in records]
