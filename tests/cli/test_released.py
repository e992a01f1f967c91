"""Files that 0.1.0 wrote stay readable, and what releases offered is still offered."""
import csv
import io
import json
import os
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest

import every_field
import released
from recordings import HOOKLAG, as_json, hooklag, sql

CALLBACKS = released.first_callbacks()
EVENT_IDS = list(dict.fromkeys(each["event_id"] for each in CALLBACKS if each["event_id"]))
NOBODY = 65534


def contents(directory):
    return {path.name: (path.read_bytes(), path.stat().st_mtime_ns) for path in directory.iterdir()}


def assert_holds(found, expected):
    assert released.narrowed(found, expected) == expected


def assert_read_whole(run, path):
    """`run` takes a command's arguments and returns its stdout."""
    def json_of(*arguments, **named):
        return json.loads(run(*arguments, "--json", path, **named))

    assert_holds([json.loads(line) for line in run("export", "--json", path).splitlines()],
                 CALLBACKS)
    rows = csv.DictReader(io.StringIO(run("export", "--csv", path)))
    assert [(row["id"], row["visible_at"] or None) for row in rows] == [
        (each["id"], each["visible_at"]) for each in CALLBACKS]

    for event_id in EVENT_IDS:
        assert_holds(json_of("show", event_id)["attempts"],
                     [each for each in CALLBACKS if each["event_id"] == event_id])

    # One request has no provider and no id, and a path of its own.
    report = json_of("report")
    assert (report["groups"][0]["count"], report["other_requests"]) == (len(CALLBACKS) - 1, 1)
    [group] = json_of("report", "--all-requests")["groups"]
    assert group["count"] == len(CALLBACKS)
    for part in ("ms", "lag_ms"):
        for name in CALLBACKS[0][part]:
            values = [each[part][name] for each in CALLBACKS if each[part][name] is not None]
            assert (group[part][name]["count"], group[part][name]["max"]) == (
                len(values), max(values))
    page = run("report", "--html", "-", path)
    assert "evt_holder" in page and "evt_queued" in page

    diagnosis = json_of("diagnose", "--all-requests")
    assert diagnosis["callbacks"] == len(CALLBACKS)
    assert {"not_acked", "edge_rejects", "async_backlog"} <= {
        finding["cause"] for finding in diagnosis["findings"]}
    assert any("5640" in warning for warning in diagnosis["warnings"])

    sent_at = CALLBACKS[1]["arrived_at"]
    log = "event_id,sent_at\n" + "".join(f"{name},{sent_at}\n" for name in EVENT_IDS)
    events = json_of("reconcile", "--deliveries", "-", input=log)["events"]
    assert {event["event_id"]: len(event["attempts"]) for event in events} == {
        name: 1 + (name == "evt_retried") for name in EVENT_IDS}

    [host] = json_of("clock", "--all-requests")["hosts"]
    assert (host["host"], host["offset_ms"], host["callbacks"]) == ("web-1", -0.014, len(CALLBACKS))
    assert f"a baseline of {len(CALLBACKS)} callbacks" in run("rules", "--all-requests", path)


@pytest.fixture
def home():
    """A directory that other users can enter, with a copy of hooklag beside it."""
    with tempfile.TemporaryDirectory() as top:
        os.chmod(top, 0o755)
        shutil.copy(HOOKLAG, top)
        Path(top, "home").mkdir(0o755)
        yield Path(top, "home")


def run_unprivileged(home):
    def run(*arguments, **named):
        done = subprocess.run([home.parent / "hooklag", *arguments], capture_output=True, text=True,
                              user=NOBODY if os.geteuid() == 0 else None, **named)
        assert done.returncode in (0, 1), done
        return done.stdout
    return run


@pytest.mark.parametrize("name, directory_mode", [
    ("records.jsonl", 0o555), ("records.db", 0o555), ("records.db", 0o777)])
def test_every_command_reads_a_read_only_file_whole(home, name, directory_mode):
    path = released.copy(name, home)
    path.chmod(0o444)
    home.chmod(directory_mode)
    before = contents(home)
    assert_read_whole(run_unprivileged(home), path)
    assert contents(home) == before


def test_a_reader_that_could_write_does_not(tmp_path):
    path = released.copy("records.db", tmp_path)
    before = contents(tmp_path)[path.name]
    assert_read_whole(lambda *arguments, **named: hooklag(*arguments, **named).stdout, path)
    assert contents(tmp_path)[path.name] == before
    assert not any(wal.read_bytes() for wal in tmp_path.glob("*-wal"))


@pytest.mark.parametrize("suffixes", [["-wal"], ["-wal", "-shm"]], ids="".join)
def test_a_read_only_copy_of_a_killed_trace_includes_its_wal(home, tmp_path, suffixes):
    path = released.copy("records.db", tmp_path)
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.execute("UPDATE callbacks SET event_id = 'evt_in_wal' WHERE event_id = 'evt_idle'")
        for suffix in ["", *suffixes]:
            Path(shutil.copy(f"{path}{suffix}", home)).chmod(0o444)
    home.chmod(0o555)
    before = contents(home)
    shown = run_unprivileged(home)("show", "--json", "evt_in_wal", home / path.name)
    assert len(json.loads(shown)["attempts"]) == 1
    assert contents(home) == before


def exported(path, *flags):
    done = hooklag("export", "--json", *flags, path, check=True)
    return [json.loads(line) for line in done.stdout.splitlines()]


def test_absent_columns_and_tables_read_as_null_until_a_writer_adds_them(home):
    path = released.copy("records.db", home)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""
            ALTER TABLE callbacks DROP COLUMN held_by; ALTER TABLE callbacks DROP COLUMN ms_tls;
            ALTER TABLE hops DROP COLUMN pid; ALTER TABLE clocks DROP COLUMN offset_ms;
            DROP INDEX callbacks_by_event; DROP TABLE marks; DROP TABLE losses""")
    expected = [{**each, "held_by": None, "ms": {**each["ms"], "tls": None},
                 "hops": [{**hop, "pid": None} for hop in each["hops"]]} for each in CALLBACKS]
    before = contents(home)
    run = run_unprivileged(home)
    assert_holds([json.loads(line) for line in run("export", "--json", path).splitlines()],
                 expected)
    assert_holds(json.loads(run("show", "--json", "evt_late", path))["attempts"], expected[:1])
    assert json.loads(run("clock", "--json", path))["hosts"][0]["state"] == "unsynced"
    assert "5640" in run("diagnose", path)  # the summary still counts the losses
    assert contents(home) == before

    cursor = ["--cursor", home / "place"]
    assert_holds(exported(path, *cursor), expected)
    new = every_field.callbacks()[:1]
    every_field.save(path, new)
    assert exported(path, *cursor) == new
    assert_holds(exported(path), expected + new)


@pytest.mark.parametrize("upgraded", [False, True])
def test_an_export_resumes_from_a_released_cursor(tmp_path, upgraded):
    path, cursor = (released.copy(name, tmp_path) for name in ("records.db", "export.cursor"))
    if upgraded:
        every_field.save(path, [])
    # The cursor is just past the first callback, which comes again because marks have changed it.
    assert_holds(exported(path, "--cursor", cursor), CALLBACKS)
    assert exported(path, "--cursor", cursor) == []

    released.copy(cursor.name, tmp_path)
    sql(path, "DELETE FROM marks")
    assert_holds(exported(path, "--cursor", cursor), CALLBACKS[1:])


@pytest.mark.parametrize("name", ["records.db", "records.jsonl"])
def test_purge_erases_only_what_it_is_asked_to(tmp_path, name):
    path = released.copy(name, tmp_path)
    assert as_json("purge", "--event", "evt_retried", path)["callbacks"] == 2
    assert as_json("purge", "--before", CALLBACKS[1]["arrived_at"], path)["callbacks"] == 1
    assert_holds(exported(path), CALLBACKS[3:])
    for data, _ in contents(tmp_path).values():
        assert b"evt_retried" not in data and b"evt_late" not in data


def test_what_a_newer_release_added_is_passed_over_and_kept(tmp_path):
    path = released.copy("records.db", tmp_path)
    with closing(sqlite3.connect(path)) as db:
        db.executescript("""
            ALTER TABLE callbacks ADD COLUMN novel TEXT; UPDATE callbacks SET novel = 'kept';
            CREATE TABLE novelties (x); DROP VIEW events;
            CREATE VIEW events /* revision 999 */ AS SELECT count(novel) FROM callbacks""")
    new = every_field.callbacks()[:1]
    every_field.save(path, new)
    assert_holds(exported(path), CALLBACKS + new)
    assert sql(path, "SELECT * FROM events") == [(len(CALLBACKS),)]
    assert sql(path, "SELECT * FROM novelties") == []


@pytest.mark.parametrize("kind, offered_by", [
    ("commands", released.commands_of), ("flags", released.flags_of),
    ("alerts", released.alerts_of)])
def test_the_command_line_still_offers(kind, offered_by):
    assert released.offered(kind) - offered_by(HOOKLAG) == set()


def test_records_keep_their_fields():
    records = [{"v": 1, "type": table, **every_field.filled(table, iter(range(1, 999)), 0)}
               for table in every_field.tables() if table not in ("callback", "hop")]
    written = subprocess.run([every_field.FILL_STORE, "-"], capture_output=True, text=True,
                             input="".join(json.dumps(each) + "\n"
                                           for each in records + every_field.callbacks()))
    fields = released.fields_of(map(json.loads, written.stdout.splitlines()))
    assert released.offered("fields") - fields == set()


def test_csv_columns_keep_their_places():
    """The table of 0.1.0 has the columns of its CSV, in order, and then two of its own."""
    lines = (released.FIRST / "clickhouse.sql").read_text().splitlines()
    columns = [line.split()[0] for line in lines if line.startswith("    ")][:-2]
    header = hooklag("export", "--csv", "-", input="").stdout.strip().split(",")
    assert len(columns) == 56 and header[:56] == columns


def test_records_keep_their_words():
    tables = every_field.tables()
    words = {word for table in tables.values() for field in table
             for word in (field["words"] + [field["name"]] * bool(field["group"]))}
    assert released.offered("words") - words - set(tables) == set()


def test_new_and_upgraded_databases_keep_their_columns(tmp_path):
    new = every_field.save(tmp_path / "new.db", [])
    upgraded = every_field.save(released.copy("records.db", tmp_path), [])
    assert released.offered("columns") - released.columns_of(new) == set()
    assert released.columns_of(upgraded) == released.columns_of(new)
    assert set((released.FIRST / "clickhouse.sql").read_text().splitlines()) <= set(
        hooklag("export", "--schema").stdout.splitlines())
