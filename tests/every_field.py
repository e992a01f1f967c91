"""Records with a different value in every field. They follow the program's own table of fields,
so a test that uses them covers a new field without an edit."""
import functools
import itertools
import json
import subprocess
from datetime import datetime, timedelta, timezone
from pathlib import Path

FILL_STORE = Path(__file__).resolve().parents[1] / "build/tools/fill_store"
EPOCH = datetime(1970, 1, 1, tzinfo=timezone.utc)
START = datetime(2026, 3, 14, 9, tzinfo=timezone.utc)
HOPS = 8
ROUNDS = 12  # enough to use every word of every field


@functools.cache
def tables():
    """For each type of record and for "hop": a list of {group, name, column, kind, size, words}."""
    return json.loads(subprocess.check_output([FILL_STORE, "--fields"]))


def made_up(field, serial, turn):
    sign = -1 if turn % 2 and field["group"] != "ms" else 1
    if field["kind"] == "text":
        return f'{serial}"\\,支'.encode().ljust(field["size"] - 1, b"x").decode()
    if field["kind"] == "word":
        assert len(field["words"]) <= ROUNDS
        return field["words"][turn % len(field["words"])]
    return {
        "time": (START + timedelta(microseconds=1000003 * serial)).isoformat(),
        "integer": sign * (2**33 + serial),
        "decimal": sign * (1001 * serial + 7) / 1000,
        "truth": turn % 2 == 0,
    }[field["kind"]]


def filled(table, serials, number):
    record = {}
    for position, field in enumerate(tables()[table]):
        holder = record.setdefault(field["group"], {}) if field["group"] else record
        holder[field["name"]] = made_up(field, next(serials), number + position)
    return record


def callbacks():
    """Full callbacks, then one that has only what identifies it."""
    serials = itertools.count(1)
    full = [{"v": 1, "type": "callback", **filled("callback", serials, number),
             "hops": [filled("hop", serials, number + hop) for hop in range(HOPS)]}
            for number in range(ROUNDS)]
    # Readers work is_callback out from the other fields, so it cannot be made up.
    return [*({**each, "is_callback": True} for each in full),
            {"v": 1, "type": "callback", "host": "web-1", "id": "empty", "hops": [],
             "is_callback": False,
             "arrived_at": (START + timedelta(days=1, microseconds=1)).isoformat()}]


def value_of(record, field):
    holder = (record.get(field["group"]) or {}) if field["group"] else record
    return holder.get(field["name"])


def as_row(record, table="callback", **convert):
    """{column: value}. `convert` names a function for the values of a kind, as in truth=int."""
    values = ((field, value_of(record, field)) for field in tables()[table])
    return {field["column"]: convert[field["kind"]](value)
            if value is not None and field["kind"] in convert else value for field, value in values}


def microseconds(time):
    return time and (datetime.fromisoformat(time) - EPOCH) // timedelta(microseconds=1)


def save(path, records):
    """Adds the records to a database, through the tracer's own writer."""
    subprocess.run([FILL_STORE, path], text=True, check=True,
                   input="".join(json.dumps(record) + "\n" for record in records))
    return path
