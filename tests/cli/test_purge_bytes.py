"""What `hooklag purge` leaves in a database's bytes: after churn, beside a writer, or killed."""
import itertools
import random
import re
import shutil
import sqlite3
import subprocess
import threading
from contextlib import closing

import pytest

from recordings import HOOKLAG, as_json, at, callback, mark, refusal, save, sql, traced

TOKEN = re.compile(rb"<[0-9a-f]{10}>")
ORDER = "order-to-erase"
COUNT = 3000


def token(rng):
    return f"<{rng.getrandbits(40):010x}>"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    """Callbacks with ids in no order, so that pages of every index have been split."""
    rng = random.Random(1)
    callbacks = [
        callback(i, token(rng) + "x" * rng.randrange(120), id=token(rng), peer=token(rng),
                 payment_id=token(rng), order_id=ORDER if rng.random() < 0.3 else token(rng),
                 hops=[{"role": "app", "address": token(rng)}] * rng.randrange(3))
        for i in range(COUNT)]
    marks = [mark(each, "visible", COUNT) for each in rng.sample(callbacks, COUNT // 3)]
    return save(tmp_path_factory.mktemp("written") / "a.db", traced(0, COUNT, *callbacks, *marks))


@pytest.fixture
def path(written, tmp_path):
    return shutil.copyfile(written, tmp_path / "a.db")


def connect(path):
    return closing(sqlite3.connect(path, isolation_level=None, check_same_thread=False))


def tokens_in_files(path):
    """Another process reads them, since closing a file here would drop a connection's locks."""
    return set(TOKEN.findall(subprocess.check_output(["cat", *path.parent.glob("a.db*")])))


def rows(path, where="1"):
    seqs = f"(SELECT seq FROM callbacks WHERE {where})"
    return [sql(path, f"SELECT * FROM {table} WHERE {key} IN {seqs}") for table, key in
            [("callbacks", "seq"), ("hops", "callback_seq"), ("marks", "callback_seq")]]


def tokens_in(rows):
    return set(TOKEN.findall(repr(rows).encode()))


def assert_holds_only(path, kept):
    assert tokens_in_files(path) - tokens_in(kept) == set()
    assert sql(path, "PRAGMA integrity_check") == [("ok",)]
    assert rows(path) == kept


def churn(path, rng, layout):
    """As another build of SQLite would, which leaves what it deletes in freed blocks and pages."""
    with connect(path) as db:
        db.executescript(f"PRAGMA synchronous = OFF; PRAGMA journal_mode = DELETE; {layout};"
                         "VACUUM; PRAGMA journal_mode = WAL; PRAGMA secure_delete = OFF; BEGIN")
        for _ in range(600):
            seq = rng.randrange(COUNT)
            db.execute(*rng.choice([
                ("UPDATE callbacks SET held_by = ? WHERE seq = ?",
                 [token(rng) * rng.choice([1, 30, 340, 1000, 6000]), seq]),
                ("UPDATE callbacks SET held_by = NULL WHERE seq BETWEEN ? AND ?", [seq, seq + 9]),
                ("UPDATE callbacks SET event_id = ? WHERE seq = ?",
                 [token(rng) * rng.choice([1, 20, 100]), seq]),
                ("DELETE FROM callbacks WHERE seq BETWEEN ? AND ?", [seq, seq + 3])]))
        db.execute("DELETE FROM callbacks WHERE seq % 1000 < 100")
        db.execute("COMMIT")


def test_deleting_alone_would_leave_copies(path):
    kept = rows(path, f"order_id != '{ORDER}'")
    other = shutil.copyfile(path, path.parent.parent / f"{path.parent.name}.db")
    with connect(other) as db:
        db.executescript("PRAGMA secure_delete = ON;"
                         f"DELETE FROM callbacks WHERE order_id = '{ORDER}'")
    assert set(TOKEN.findall(other.read_bytes())) - tokens_in(kept)
    as_json("purge", "--id", ORDER, path)
    assert ORDER.encode() not in path.read_bytes()
    assert_holds_only(path, kept)


@pytest.mark.parametrize("seed, layout", enumerate([
    "", "PRAGMA page_size = 512", "PRAGMA page_size = 65536",
    "PRAGMA page_size = 1024; PRAGMA auto_vacuum = INCREMENTAL"]))
def test_nothing_stays_that_no_row_holds(path, seed, layout):
    churn(path, random.Random(seed), layout)
    kept = rows(path, f"order_id != '{ORDER}'")
    assert tokens_in_files(path) - tokens_in(rows(path))
    as_json("purge", "--id", ORDER, path)
    assert_holds_only(path, kept)


def write_until(done, db, rng):
    """Commits rows whose ids fall among the erased ones, and so rewrites their pages."""
    db.execute("PRAGMA synchronous = OFF")
    while not done.wait(0.0005):
        db.execute("INSERT INTO callbacks (event_id, payment_id, id) VALUES (?1, ?1, ?1)",
                   [token(rng)[:-1] + "!"])


@pytest.mark.parametrize("flags, where", [
    (["--id", ORDER], f"order_id != '{ORDER}'"),
    (["--before", at(1000)], f"arrived_at >= '{at(1000)}'")], ids=["id", "before"])
def test_a_writer_brings_nothing_back(path, flags, where):
    kept, size, done = rows(path, where), path.stat().st_size, threading.Event()
    with connect(path) as db:
        writer = threading.Thread(target=write_until, args=(done, db, random.Random(3)))
        writer.start()
        try:
            # Each sync is slow, so that the writer gets its chance between any two steps.
            purge_under_strace("fdatasync:delay_exit=20ms", *flags, path, check=True)
            assert writer.is_alive()
        finally:
            done.set()
            writer.join()
        assert tokens_in_files(path) - tokens_in(kept) == set()
    assert path.stat().st_size >= size
    assert sql(path, "DELETE FROM callbacks WHERE arrived_at IS NULL RETURNING seq")
    assert_holds_only(path, kept)


def purge_under_strace(injection, *arguments, **named):
    call = injection.partition(":")[0]
    return subprocess.run(["strace", "-o", "/dev/null", f"-etrace={call}", f"-einject={injection}",
                           HOOKLAG, "purge", *arguments], stdout=subprocess.DEVNULL,
                          **named)


@pytest.mark.long
@pytest.mark.parametrize("growth", [4, pytest.param(1.05, marks=pytest.mark.long)])
@pytest.mark.parametrize("flags, where", [
    (["--id", ORDER], f"order_id != '{ORDER}'"),
    (["--before", at(1000)], f"arrived_at >= '{at(1000)}'")], ids=["id", "before"])
def test_a_second_purge_finishes_one_that_was_killed(written, path, flags, where, growth):
    kept = rows(path, where)
    for kills in itertools.count():
        shutil.copyfile(written, path)
        write = int(30 * growth ** kills)
        if not purge_under_strace(f"pwrite64:signal=KILL:when={write}", *flags, path).returncode:
            break
        assert sql(path, "PRAGMA integrity_check") == [("ok",)]
        as_json("purge", *flags, path)
        assert_holds_only(path, kept)
    assert kills >= 3


def test_by_time_gives_space_back_though_a_reader_has_the_file_open(path):
    size = path.stat().st_size
    with connect(path) as db:
        db.execute("SELECT count(*) FROM callbacks").fetchall()
        as_json("purge", "--before", at(COUNT * 0.9), path)
        assert path.stat().st_size < size / 5


def test_a_damaged_page_is_reported_and_not_written(path):
    [(page,)] = sql(path, "SELECT max(pageno) FROM dbstat WHERE name = 'hops'"
                    " AND pagetype = 'leaf'")
    data = bytearray(path.read_bytes())
    start = (page - 1) * 4096
    data[start + 4] -= 1  # its count of cells
    path.write_bytes(data)
    assert "malformed" in refusal("purge", "--id", "absent", path)
    assert path.read_bytes()[start:start + 4096] == data[start:start + 4096]
