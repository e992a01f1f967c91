"""A running trace, and what people and their tools do to its database."""
import os
import shutil
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from backends import scrape
from databases import Recording, damage, gauge, holders, pay, sql, stored
from harness import HOOKLAG, Tracer, seconds, wait_for


@pytest.fixture
def recording(rig):
    (rig.dir / "data").mkdir()
    shutil.chown(rig.dir / "data", "daemon")
    rig.shop()
    return Recording(rig, rig.dir / "data/callbacks.db")


def long(*values):
    return pytest.param(*values, marks=pytest.mark.long)


def beside(db, suffix):
    return Path(f"{db}{suffix}")


def replace(db):
    other = db.with_name("other")
    other.touch()
    other.rename(db)


LOSSES = {
    "deleted": Path.unlink,
    "truncated": lambda db: os.truncate(db, 0),
    "replaced": replace,
    "folder_removed": lambda db: shutil.rmtree(db.parent),
}


@pytest.mark.long
@pytest.mark.parametrize("names", [("deleted", "truncated"), long(("replaced", "folder_removed"))],
                         ids="-".join)
def test_a_file_that_goes_is_counted_and_a_new_one_begun(recording, names):
    db, tracer = recording.db, recording.tracer
    recording.store("evt_1", "evt_2")
    recording.wait_covered()
    for name in names:
        held, lost, said = recording.held(), recording.lost(), len(tracer.stderr)
        removed_at = time.time()
        LOSSES[name](db)
        tracer.wait_until(lambda: recording.lost() > lost, f"the loss of a file that was {name}")
        assert "anew" in tracer.stderr[said:] and "counted as lost" in tracer.stderr[said:]
        recording.store(f"after_{name}")
        assert stored(db) == [f"after_{name}"]
        assert recording.lost() - lost == held >= 1
        wait_for(lambda: sql(db, "SELECT sum(events) FROM losses") == [(held,)], "the loss's row")
        assert not [path for path in holders(tracer) if path.endswith("(deleted)")]
    assert min(start for start, _ in recording.wait_covered()) > removed_at
    page = scrape(9464)
    assert gauge(page, "lost_events_total", 'where="database"') == recording.lost()
    assert gauge(page, "database_failing") == 0 < gauge(page, "database_fault_age_seconds") < 60
    assert db.parent.owner() == "daemon" and db.stat().st_mode & 0o777 == 0o600
    recording.finish()
    assert os.listdir(db.parent) == [db.name]


@pytest.mark.long
def test_its_wal_and_shm_may_be_deleted_or_truncated(recording):
    db, tracer = recording.db, recording.tracer
    for news, suffix, harm in [("-wal was deleted", "-wal", os.unlink),
                               ("-shm was deleted", "-shm", os.unlink),
                               ("-shm was truncated", "-shm", lambda path: os.truncate(path, 0))]:
        recording.store(news)
        harm(beside(db, suffix))
        tracer.wait_until(lambda: news in tracer.stderr, news)
    recording.store("kept")
    assert len(stored(db)) == 4 and recording.lost() == 0
    assert len(recording.wait_covered()) == 1

    sql(db, "PRAGMA wal_checkpoint(FULL)")
    saved = recording.held()
    recording.store("only_in_the_wal")
    [arrival] = tracer.wait(event_id="only_in_the_wal")
    recording.wait_covered()
    held = recording.held()
    os.truncate(beside(db, "-wal"), 0)
    tracer.wait_until(lambda: "-wal was truncated" in tracer.stderr, "the news")
    recording.store("after")
    recording.finish()
    # The trace's own checkpoint may have come in between.
    if "only_in_the_wal" not in stored(db):
        assert 1 <= recording.lost() <= held - saved
        assert not recording.covers(seconds(arrival["arrived_at"]))
    assert "kept" in stored(db)


def test_a_moved_file_is_left_whole_and_let_go(rig, recording):
    db, tracer = recording.db, recording.tracer
    moved, read = db.with_name("callbacks.db.1"), db.with_name("callbacks.db.2")
    recording.store("evt_1", "evt_2")
    moved_at = time.time()
    db.rename(moved)
    db.touch(0o644)  # logrotate's `create`
    tracer.wait_until(lambda: "was moved" in tracer.stderr, "the news")
    recording.store("evt_3")
    assert str(moved) not in holders(tracer)
    assert stored(moved) == ["evt_1", "evt_2"] and stored(db) == ["evt_3"]
    assert min(start for start, _ in recording.wait_covered()) > moved_at
    assert rig.hooklag("purge", "--event", "evt_1", moved).returncode == 0

    # A reader of an older state holds up the moved file's checkpoint, but not the new file.
    with closing(sqlite3.connect(db, isolation_level=None)) as reader:
        reader.execute("BEGIN")
        reader.execute("SELECT * FROM callbacks").fetchall()
        pay("evt_4")
        wait_for(lambda: "evt_4" in rig.run("sqlite3", db, "SELECT * FROM events").stdout, "it")
        db.rename(read)
        recording.store("evt_5")
        assert str(read) in holders(tracer)
        assert reader.execute("SELECT event_id FROM callbacks").fetchall() == [("evt_3",)]
        reader.execute("COMMIT")
        wait_for(lambda: str(read) not in holders(tracer), "the trace to let go")
    recording.finish()
    assert [stored(each) for each in (moved, read, db)] == [
        ["evt_2"], ["evt_3", "evt_4"], ["evt_5"]]
    assert sql(moved, "PRAGMA integrity_check") == sql(read, "PRAGMA integrity_check") == [("ok",)]
    assert recording.lost() == 0


@pytest.mark.long
@pytest.mark.parametrize("name", ["restore", "cp", "mv", "checkpoint_and_cp"])
def test_a_backup_that_is_put_back_leaves_a_gap(rig, recording, name):
    db, tracer = recording.db, recording.tracer
    backup = rig.dir / "backup.db"
    shell = ("sqlite3", "-cmd", ".timeout 5000", db)
    ways = {"restore": lambda: rig.run(*shell, f".restore {backup}"),
            "cp": lambda: rig.run("cp", backup, db),
            "checkpoint_and_cp": lambda: (sql(db, "PRAGMA wal_checkpoint(FULL)"),
                                          rig.run("cp", backup, db)),
            "mv": lambda: backup.rename(db)}
    recording.store("before")
    recording.wait_covered()
    rig.run(*shell, f".backup {backup}")
    # As an older release's would, the backup lacks a column.
    sql(backup, "ALTER TABLE callbacks DROP COLUMN held_by")
    recording.store("undone")
    [undone] = tracer.wait(event_id="undone")
    recording.wait_covered()
    assert recording.covers(seconds(undone["arrived_at"]))
    ways[name]()
    tracer.wait_until(recording.lost, "the loss")
    recording.store("after")
    recording.wait_covered()
    assert stored(db) == ["before", "after"]
    assert recording.lost() == 1
    assert not recording.covers(seconds(undone["arrived_at"]))
    recording.finish()


@pytest.mark.long
def test_a_damaged_file_is_set_aside_and_the_metrics_go_on(rig, recording):
    db = recording.db

    def set_aside():
        return sorted(db.parent.glob("callbacks.db.damaged-*Z"))

    recording.store("evt_1")
    wait_for(lambda: sql(db, "PRAGMA wal_checkpoint(FULL)")[0][0] == 0, "a checkpoint")
    held = recording.held()
    damage(db, "callbacks")
    recording.tracer.wait_until(recording.lost, "the loss")
    recording.store("evt_2")
    [first] = set_aside()
    assert f"is damaged, so it was renamed to {first}" in recording.tracer.stderr
    assert stored(db) == ["evt_2"] and recording.lost() == held
    assert gauge(scrape(9464), "callbacks_total", 'outcome="answered"') == 2

    for number, part in enumerate(["header", "hops"], 2):
        recording.finish()
        damage(db, part)
        damaged = db.read_bytes()
        refused = rig.hooklag("show", "evt_2", db)
        assert refused.returncode == 2 and "is damaged" in refused.stderr
        recording = Recording(rig, db)
        recording.store("evt_2")
        assert len(set_aside()) == number and set_aside()[-1].read_bytes() == damaged
        wait_for(lambda: any("database_fault_age" in series for series in scrape(9464)),
                 "the fault in the metrics")
        wait_for(lambda: gauge(scrape(9464), "database_failing") == 0, "the recovery")
        assert gauge(scrape(9464), "database_fault_age_seconds") > 0
    recording.finish()


@pytest.mark.long
def test_what_others_put_at_the_path_is_left_alone(rig, recording):
    db, tracer = recording.db, recording.tracer
    orders, elsewhere = rig.dir / "orders.db", rig.dir / "elsewhere"
    sql(orders, "CREATE TABLE orders (id)")
    elsewhere.touch(0o644)
    before = orders.read_bytes()
    ways = {"not a hooklag database": lambda path: shutil.copy(orders, path),
            "a symlink is followed only at the start": lambda path: path.symlink_to(elsewhere),
            "another user's file, or a link": lambda path: os.link(elsewhere, path)}
    recording.store("evt_1")
    for words, put in ways.items():
        put(db.with_name("new"))
        db.with_name("new").rename(db)
        tracer.wait_until(lambda: words in tracer.stderr, words)
        assert db.read_bytes() in (before, b"") and os.listdir(db.parent) == [db.name]
    wait_for(lambda: gauge(scrape(9464), "database_failing") == 1, "the gauge")
    assert tracer.wait(kind="loss", where="database")
    db.unlink()
    wait_for(lambda: gauge(scrape(9464), "database_failing") == 0, "writes to resume")
    recording.store("evt_2")
    recording.finish()
    assert (elsewhere.stat().st_size, elsewhere.stat().st_mode & 0o777) == (0, 0o644)


def test_a_second_trace_of_a_port_is_refused(rig, recording):
    db, first = recording.db, recording.tracer
    other_shop = rig.shop(listen=8081)
    link, bound = rig.dir / "link.db", rig.dir / "bound"
    link.symlink_to(db)
    bound.mkdir()
    in_bind_mount = ("unshare", "--mount", "sh", "-c",
                     f'mount --bind {db.parent} {bound} && exec "$@"', "sh")

    def assert_refused(*flags, by=first, port=8080, prefix=()):
        calls = rig.dir / "calls"
        done = rig.run(*prefix, "strace", "-fo", calls, "-e", "trace=bpf", HOOKLAG, "trace", *flags,
                       "--duration", "1s", check=False)
        assert done.returncode == 2, done
        assert f"another trace (pid {by.pid}) already writes port {port}" in done.stderr
        assert "BPF_MAP_CREATE" in calls.read_text() and "BPF_BTF_LOAD" not in calls.read_text()

    assert_refused("--port", 8080, "--db", db)
    assert_refused("--port", 8081, "--port", 8080, "--db", link)
    assert_refused("--port", 8080, "--db", bound / db.name, prefix=in_bind_mount)

    second = rig.trace("--port", 8081, "--db", db)
    assert_refused("--pid", other_shop.pid, "--db", db, by=second, port=8081)
    apart = rig.shop(prefix=["unshare", "--net", "sh", "-c", 'ip link set lo up; exec "$@"', "sh"])
    rig.trace("--pid", apart.pid, "--db", db).finish()

    # Both traces go over to one new file, and take their claims along.
    db.unlink()
    wait_for(lambda: "anew" in first.stderr and "anew" in second.stderr, "both to notice")
    pay("evt_second", port=8081)
    recording.store("evt_first")
    wait_for(lambda: sorted(stored(db)) == ["evt_first", "evt_second"], "both traces' records")
    assert_refused("--port", 8080, "--db", db)

    assert first.stop(signal.SIGKILL) == -signal.SIGKILL
    rig.trace("--port", 8080, "--db", db).finish()
    second.finish()
    assert sql(db, "PRAGMA integrity_check") == [("ok",)]


@pytest.mark.long
def test_of_two_traces_that_start_together_one_is_refused(rig):
    rig.shop()
    tracers = [rig.spawn(HOOKLAG, "trace", "--json", "--port", 8080, "--db", "new.db", kind=Tracer,
                         env={"LD_LIBRARY_PATH": ""}) for _ in range(2)]
    [refused] = wait_for(lambda: [each for each in tracers if each.status == 2], "a refusal")
    tracers.remove(refused)
    assert f"pid {tracers[0].pid}" in refused.stderr
    tracer = tracers[0].wait_tracing()

    [keeper] = [pid for pid in tracer.children()
                if Path(f"/proc/{pid}/comm").read_text() == "hooklag-keeper\n"]
    assert "CapPrm:\t000000000000000f" in Path(f"/proc/{keeper}/status").read_text()
    pay("evt_1")
    tracer.wait()
    os.kill(keeper, signal.SIGKILL)
    assert tracer.wait_exit() == 2 and "keeper died" in tracer.stderr
    assert stored(rig.dir / "new.db") == ["evt_1"]
