"""`trace --db`, and the readers on what a real trace stored."""
import json
import sqlite3
import time
from contextlib import closing

import pytest

import released
from harness import HOOKLAG, Tracer, post, seconds, wait_for


@pytest.fixture
def db(rig):
    return rig.dir / "callbacks.db"


def sql(path, statement):
    with closing(sqlite3.connect(path)) as connection, connection:
        return connection.execute(statement).fetchall()


def stored(path):
    return [event_id for event_id, in sql(path, "SELECT event_id FROM callbacks ORDER BY seq")]


def pay(event_id, target="/pay", **named):
    return post(target, json.dumps({"event_id": event_id}), **named)


def trace_plain(rig, *flags):
    rig.shop()
    return rig.trace("--port", 8080, *flags)


def all_bytes(path):
    return b"".join(each.read_bytes() for each in path.parent.glob(path.name + "*"))


def test_a_refusal_and_its_retry_while_tracing(rig, db):
    tracer = rig.trace_shop("--db", db, server="if ($arg_waf) { return 403; }")
    sent_at = time.time()
    assert pay("evt_1", "/pay?waf=1").status == 403
    assert pay("evt_1", "/pay?secret=hunter2").status == 200
    wait_for(lambda: len(stored(db)) == 2, "both attempts in the database")
    assert sql(db, "PRAGMA journal_mode") == [("wal",)]
    assert {each.stat().st_mode & 0o777 for each in rig.dir.glob("callbacks.db*")} == {0o600}
    assert sql(db, "SELECT attempt, status FROM callbacks ORDER BY seq") == [(1, 403), (2, 200)]
    assert "refused by the proxy with 403" in rig.hooklag("show", "evt_1", db).stdout
    callbacks = tracer.finish(2)

    alone = rig.dir / "copy.db"
    alone.write_bytes(db.read_bytes())
    log = f"event_id,sent_at\nevt_1,{sent_at}\nevt_2,{sent_at}\nevt_3,{sent_at - 60}\n"
    for files in ([alone], [tracer.stdout_path], [db, tracer.stdout_path]):
        shown = json.loads(rig.hooklag("show", "--json", "evt_1", *files).stdout)
        assert shown["attempts"] == callbacks
        done = rig.hooklag("reconcile", "--json", "--deliveries", "-", *files, input=log)
        assert {each["event_id"]: each["state"] for each in json.loads(done.stdout)["events"]} == {
            "evt_1": "on_time", "evt_2": "lost", "evt_3": "not_covered"}
    assert sql(alone, "SELECT callbacks FROM summaries") == [(2,)]
    assert b"hunter2" not in all_bytes(db)


def test_sigkill_loses_two_seconds_at_most_and_the_gap_is_recorded(rig, db):
    tracer = trace_plain(rig, "--db", db)
    pay("evt_before", port=8080)
    time.sleep(2)
    killed_at = time.time()
    tracer.kill()
    again = rig.trace("--port", 8080, "--db", db)
    pay("evt_after", port=8080)
    again.finish(1)
    assert stored(db) == ["evt_before", "evt_after"]
    assert sql(db, "PRAGMA integrity_check") == [("ok",)]
    (_, ended), (began, _) = sql(db, "SELECT from_at, to_at FROM coverage ORDER BY seq")
    assert killed_at - 2 < seconds(ended) < seconds(began) and killed_at < seconds(began)


def test_a_lock_delays_records_and_what_it_outlasts_is_counted(rig, db):
    tracer = trace_plain(rig, "--db", db)
    with closing(sqlite3.connect(db, isolation_level=None)) as other:
        other.execute("BEGIN IMMEDIATE")
        pay("evt_held", port=8080)
        tracer.wait(1)
        tracer.wait_until(lambda: "database is locked" in tracer.stderr, "the complaint")
        other.execute("COMMIT")
        wait_for(lambda: stored(db) == ["evt_held"], "the held record")
        other.execute("BEGIN IMMEDIATE")
        pay("evt_lost", port=8080)
        tracer.finish(2)
    assert stored(db) == ["evt_held"]
    assert tracer.summary["lost_events"] >= 1 and tracer.records("loss", where="database")


def test_a_full_disk_is_counted_and_tracing_goes_on(rig):
    disk = rig.dir / "disk"
    disk.mkdir()
    rig.run("mount", "-t", "tmpfs", "-o", "size=1m", "tmpfs", disk)
    try:
        db, ballast = disk / "callbacks.db", disk / "ballast"
        tracer = trace_plain(rig, "--db", db)
        wait_for(lambda: sql(db, "SELECT * FROM coverage"), "the first period of coverage")
        assert "No space" in rig.run("dd", "if=/dev/zero", f"of={ballast}", check=False).stderr
        for number in range(300):
            pay(f"evt_{number}", port=8080)
        tracer.wait(300)
        tracer.wait(kind="loss", where="database")
        assert "disk is full" in tracer.stderr
        ballast.unlink()
        pay("evt_after", port=8080)
        wait_for(lambda: "evt_after" in stored(db), "writes to resume")
        tracer.finish(301)
        missing = 301 - len(stored(db))
        [(counted,)] = sql(db, "SELECT sum(events) FROM losses")
        assert 0 < missing <= counted == tracer.summary["lost_events"] <= missing + 2
        assert len(sql(db, "SELECT * FROM coverage")) > 1
    finally:
        rig.run("umount", "--lazy", disk)


def test_other_files_are_refused_untouched(rig, db):
    trace_plain(rig, "--db", db).finish()
    sql(db, "PRAGMA user_version = 2")
    foreign, text = rig.dir / "orders.db", rig.dir / "notes.txt"
    sql(foreign, "CREATE TABLE orders (id)")
    text.write_text("notes\n")
    for path, reason in [(db, "newer"), (foreign, "not a hooklag"), (text, "not a hooklag")]:
        before = all_bytes(path), path.stat().st_mode, path.stat().st_mtime_ns
        done = rig.hooklag("trace", "--port", 8080, "--db", path)
        assert done.returncode == 2 and reason in done.stderr
        assert (all_bytes(path), path.stat().st_mode, path.stat().st_mtime_ns) == before


def test_two_traces_upgrade_a_released_file_beside_a_reader(rig):
    db = released.copy("records.db", rig.dir)
    sql(db, "ALTER TABLE callbacks DROP COLUMN held_by")
    # An unrecognised sender's 200 was not an acknowledgement to the view of 0.1.0.
    sql(db, "UPDATE callbacks SET acked = NULL WHERE event_id = 'evt_idle'")
    unacked = "SELECT event_id FROM events WHERE acked_at IS NULL ORDER BY 1"
    before = stored(db)
    for port in (8080, 8081):
        rig.shop(listen=port)
    with closing(sqlite3.connect(db, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        assert reader.execute(unacked).fetchall() == [("evt_dropped",), ("evt_failed",),
                                                      ("evt_idle",)]
        tracers = [rig.spawn(HOOKLAG, "trace", "--json", "--port", port, "--db", db, kind=Tracer,
                             env={"LD_LIBRARY_PATH": ""}) for port in (8080, 8081)]
        for tracer in tracers:
            tracer.wait_tracing()
        pay("evt_a", port=8080)
        pay("evt_b", port=8081)
        wait_for(lambda: len(stored(db)) == len(before) + 2, "both traces' records")
        assert reader.execute("SELECT count(*) FROM callbacks").fetchall() == [(len(before),)]
        reader.execute("COMMIT")
        assert reader.execute(unacked).fetchall() == [("evt_dropped",), ("evt_failed",)]
    for tracer in tracers:
        tracer.finish(1)
    assert stored(db)[:-2] == before and sorted(stored(db)[-2:]) == ["evt_a", "evt_b"]
    assert sql(db, "SELECT count(held_by) FROM callbacks") == [(0,)]
    assert sql(db, "PRAGMA integrity_check") == [("ok",)]


def test_retain_drops_what_is_old(rig, db):
    tracer = trace_plain(rig, "--db", db, "--retain", "3s")
    pay("evt_old", port=8080)
    wait_for(lambda: stored(db) == ["evt_old"], "the record")
    wait_for(lambda: stored(db) == [], "its expiry")
    [callback] = tracer.finish(1)
    assert sql(db, "SELECT * FROM hops") == []
    assert sql(db, "SELECT from_at FROM coverage")[0][0] > callback["arrived_at"]


def test_purge_while_tracing(rig, db):
    tracer = trace_plain(rig, "--db", db)
    pay("evt_secret", port=8080)
    wait_for(lambda: stored(db), "the record")
    assert b"evt_secret" in all_bytes(db)
    assert rig.hooklag("purge", "--event", "evt_secret", db).returncode == 0
    assert b"evt_secret" not in all_bytes(db)
    pay("evt_next", port=8080)
    tracer.finish(2)
    assert stored(db) == ["evt_next"] and b"evt_secret" not in all_bytes(db)
