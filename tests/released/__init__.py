"""What releases wrote and offered. README.md in this folder says how it was recorded."""
import json
import re
import shutil
import sqlite3
import subprocess
from contextlib import closing
from datetime import datetime, timedelta
from pathlib import Path

HERE = Path(__file__).resolve().parent
FIRST = HERE / "0.1.0"


def offered(kind):
    """The names of one kind that any release has offered."""
    lists = [json.loads(path.read_text()) for path in HERE.glob("*/offered.json")]
    names = {name for each in lists for name in each.get(kind, [])}
    assert names, kind
    return names


def read_records(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def output_of(*argv):
    return subprocess.run(argv, capture_output=True, text=True, check=True).stdout


def commands_of(binary):
    listing = output_of(binary, "--help").split("Commands:\n")[1].split("\n\n")[0]
    return set(re.findall(r"^  (\w+)", listing, re.M))


def flags_of(binary):
    """Such as "trace --port N", with the name of a value replaced: "trace --port VALUE"."""
    return {f"{command} {flag}{' VALUE' * bool(value)}" for command in commands_of(binary)
            for flag, value in re.findall(r"^  (--[\w-]+)( \S)?",
                                          output_of(binary, command, "--help"), re.M)}


def alerts_of(binary):
    return set(re.findall(r"alert: (\w+)", output_of(binary, "rules")))


def fields_of(records):
    """Such as "callback.status", "callback.ms.tcp" and "callback.hops.pid"."""
    def walk(path, value):
        if isinstance(value, list):
            return {name for item in value for name in walk(path, item)}
        members = value.items() if isinstance(value, dict) else ()
        return {path}.union(*(walk(f"{path}.{key}", member) for key, member in members))
    return {name for record in records for name in walk(record["type"], record)}


def columns_of(database):
    """Of tables and views, such as "callbacks.total_ms REAL" and "events.attempts"."""
    with closing(sqlite3.connect(f"file:{database}?immutable=1", uri=True)) as db:
        return {name for name, in db.execute(
            "SELECT t.name || '.' || c.name || iif(t.type = 'table', ' ' || c.type, '')"
            " FROM sqlite_master t, pragma_table_info(t.name) c"
            " WHERE t.type IN ('table', 'view') AND t.name NOT LIKE 'sqlite%'")}


def metrics_of(page):
    """Each family as "NAME TYPE", and each label of its series as "SERIES{LABEL}"."""
    series = re.findall(r"^(\w+)\{(.*)\} ", page, re.M)
    return set(re.findall(r"^# TYPE (.*)", page, re.M)) | {
        f"{name}{{{label}}}" for name, labels in series for label in re.findall(r'(\w+)="', labels)}


def first_callbacks():
    """The callbacks that 0.1.0 recorded, with their marks folded in as docs/records.md says."""
    def ms_between(start, end):
        return (datetime.fromisoformat(end) - datetime.fromisoformat(start)) / timedelta(
            milliseconds=1)
    records = read_records(FIRST / "records.jsonl")
    callbacks = {each["id"]: each for each in records if each["type"] == "callback"}
    for mark in (each for each in records if each["type"] == "mark"):
        callback = callbacks[mark["callback_id"]]
        callback[f"{mark['name']}_at"] = mark["at"]
        if mark["name"] == "handled":
            callback["handled_by"] = mark["handled_by"]
            callback["lag_ms"]["handle"] = ms_between(callback["received_at"], mark["at"])
    return list(callbacks.values())


def copy(name, directory):
    """Tests work on copies: even a reader leaves -wal and -shm files beside a database."""
    return Path(shutil.copyfile(FIRST / name, directory / name))


def narrowed(value, like):
    """`value` without the keys that `like` lacks, since later releases add fields."""
    if isinstance(value, dict) and isinstance(like, dict):
        return {key: narrowed(member, like[key]) for key, member in value.items() if key in like}
    if isinstance(value, list) and isinstance(like, list) and len(value) == len(like):
        return [narrowed(*pair) for pair in zip(value, like)]
    return value
