"""Made-up records, saved as JSON Lines or as a database, for the commands that read them."""
import itertools
import json
import os
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime, timedelta, timezone
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / "build"
HOOKLAG = BUILD.parent / os.environ.get("HOOKLAG_BINARY", "build/hooklag")
START = datetime(2026, 3, 14, 9, tzinfo=timezone.utc)
_serials = itertools.count()


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(timespec="microseconds")


def record(kind, host="web-1", **fields):
    return {"v": 1, "type": kind, "host": host, **fields}


def callback(seconds, event_id=None, handler_ms=20, status=200, **fields):
    return record("callback", **{
        "id": f"c-{next(_serials):06}", "arrived_at": at(seconds), "event_id": event_id,
        "received_at": at(seconds + 0.001), "replied_at": at(seconds + (1 + handler_ms) / 1000),
        "peer": "203.0.113.7:4000", "method": "POST", "path": "/pay", "status": status,
        "acked": status == 200, "outcome": "answered", "answered_by": "app",
        "total_ms": 1 + handler_ms, "ms": {"tcp": 1, "handler": handler_ms}, **fields})


def refused(seconds, event_id, **fields):
    return callback(seconds, event_id, 0, 403, answered_by="edge", received_at=None,
                    ms={"tcp": 0.6, "proxy": 0.4}, **fields)


def mark(of, name, seconds):
    return record("mark", of["host"], callback_id=of["id"], name=name, at=at(seconds))


def traced(start, end, *records, host="web-1", **clock):
    """The records of one whole trace."""
    return [record("clock", host, at=at(start), started_at=at(start), **clock), *records,
            record("summary", host, at=at(end), started_at=at(start))]


def lines(records):
    return "".join(json.dumps(each) + "\n" for each in records)


def sql(path, statement, *values):
    with closing(sqlite3.connect(path)) as db, db:
        return db.execute(statement, values).fetchall()


def save(path, records):
    """Writes a database if the name ends in .db, with a period of coverage for each summary."""
    if path.suffix != ".db":
        path.write_text(lines(records))
        return path
    subprocess.run([BUILD / "tools/fill_store", path], input=lines(records), text=True, check=True)
    sql(path, "DELETE FROM coverage")
    sql(path, "INSERT INTO coverage SELECT NULL, host, started_at, at FROM summaries")
    return path


def hooklag(*arguments, **named):
    return subprocess.run([HOOKLAG, *map(str, arguments)], capture_output=True,
                          text=True, **named)


def as_json(*arguments, status=0, **named):
    done = hooklag(*arguments, "--json", **named)
    assert done.returncode == status, done.stderr
    return json.loads(done.stdout)


def refusal(*arguments, **named):
    done = hooklag(*arguments, **named)
    assert (done.returncode, done.stdout) == (2, ""), done
    return done.stderr
