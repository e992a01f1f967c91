"""An export with a cursor, while its database is restored, replaced, damaged and thinned."""
import json
import os
import shutil
import socket
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

import pytest
from recordings import HOOKLAG, at, callback, hooklag, mark, save, sql


def wait_for(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def names(prefix, count):
    return [f"{prefix}{number}" for number in range(count)]


def events_of(text):
    return [json.loads(line)["event_id"] for line in text.split("\n")[:-1]]


class Home:
    def __init__(self, folder):
        folder.mkdir(exist_ok=True)
        self.database, self.backup, self.cursor, self.out, self.err = (
            folder / name for name in ("a.db", "backup.db", "place", "out", "err"))

    def add(self, prefix, count):
        records = [callback(second, name) for second, name in enumerate(names(prefix, count))]
        save(self.database, records)
        return records

    def shell(self, command):
        subprocess.run(["sqlite3", "-cmd", ".timeout 5000", self.database, command], check=True,
                       stdout=subprocess.DEVNULL)

    def back_up(self):
        self.shell(f".backup {self.backup}")

    def restore(self, way="restore"):
        if way == "restore":
            self.shell(f".restore {self.backup}")
        else:
            self.shell("PRAGMA wal_checkpoint(TRUNCATE)")
            {"cp": shutil.copyfile, "mv": os.rename}[way](self.backup, self.database)

    def remove(self, suffixes=("", "-wal", "-shm")):
        for suffix in suffixes:
            Path(f"{self.database}{suffix}").unlink(missing_ok=True)

    def export(self):
        self.done = hooklag("export", "--json", "--cursor", self.cursor, self.database, check=True)
        return events_of(self.done.stdout)

    @contextmanager
    def following(self, *flags):
        with self.out.open("w") as out, self.err.open("w") as err, subprocess.Popen(
                [HOOKLAG, "export", *(flags or ["--json"]), "--follow", self.database],
                stdout=out, stderr=err, env={}) as process:
            try:
                yield process
            finally:
                process.terminate()

    def wait_for(self, name):
        wait_for(lambda: name in events_of(self.out.read_text()))
        return events_of(self.out.read_text())


@pytest.fixture
def home(tmp_path):
    return Home(tmp_path)


@pytest.mark.parametrize("way, undone, added", [
    ("restore", 5, 2), ("cp", 5, 5), ("mv", 5, 9), ("restore", 1, 3), ("cp", 70, 1),
    ("mv", 300, 1500)])
def test_a_restore_while_the_export_is_stopped_skips_nothing(home, way, undone, added):
    home.add("kept", 400)
    home.back_up()
    home.add("undone", undone)
    assert len(home.export()) == 400 + undone
    home.restore(way)
    home.add("new", added)
    sent = home.export()
    assert sent[-added:] == names("new", added) and "was restored" in home.done.stderr
    assert len(sent) - added <= (0 if undone <= 8 else undone)
    assert home.export() == [] and not home.done.stderr


def test_a_restore_is_seen_though_the_row_at_the_cursor_is_gone(home):
    home.add("kept", 20)
    home.back_up()
    home.add("undone", 5)
    home.export()
    home.restore()
    home.add("new", 9)
    hooklag("purge", "--event", "new4", home.database, check=True)
    assert home.export() == [name for name in names("new", 9) if name != "new4"]


@pytest.mark.parametrize("added", [1, 3])
def test_late_stamps_after_a_restore_are_sent(home, added):
    records = home.add("a", 6)
    save(home.database, [mark(records[0], "visible", 50)])
    home.back_up()
    save(home.database, [mark(each, "visible", 60) for each in records[1:3]])
    home.export()
    home.restore()
    save(home.database, [mark(each, "visible", 70) for each in records[3:3 + added]])
    assert home.export() == names("a", 6)[3:3 + added]


def test_deleting_the_rows_at_the_cursor_sends_nothing_again(home):
    records = home.add("a", 40)
    save(home.database, [mark(each, "visible", 50) for each in (records[0], records[39])])
    home.export()
    hooklag("purge", "--event", "a39", home.database, check=True)
    assert home.export() == [] and not home.done.stderr
    sql(home.database, "DELETE FROM callbacks WHERE seq > 10")
    home.add("b", 2)
    assert home.export() == names("b", 2) and not home.done.stderr
    hooklag("purge", "--before", at(99), home.database, check=True)
    assert home.export() == []
    home.add("c", 2)
    assert home.export() == names("c", 2) and not home.done.stderr


def first_line_as_released(home, seq):
    [(identity,)] = sql(home.database, "SELECT id FROM identity")
    return f"hooklag cursor 1 {identity:20} {seq:20} {0:20}\n"


def test_an_older_cursor_resumes_and_learns_to_see_a_restore(home):
    home.add("kept", 3)
    home.back_up()
    home.add("undone", 2)
    home.cursor.write_text(first_line_as_released(home, 5))
    assert home.export() == []
    home.restore()
    home.add("new", 1)
    assert home.export() == ["new0"]

    home.cursor.write_text(first_line_as_released(home, 5))
    assert home.export() == [*names("kept", 3), "new0"]


def test_an_older_release_can_share_the_cursor(home):
    """It reads 127 bytes, which must be its line and blanks, and overwrites only that line."""
    home.add("a", 3)
    home.export()
    seen = home.cursor.read_text()[:127]
    assert seen.rstrip() + "\n" == first_line_as_released(home, 3) and seen.endswith("\n")
    home.add("b", 3)
    with home.cursor.open("r+") as cursor:
        cursor.write(first_line_as_released(home, 5))
    assert home.export() == ["b2"]


def test_a_running_export_follows_each_mishap(tmp_path):
    """They run side by side, since each waits for the export's next look."""
    def restore(way):
        return lambda home: home.restore(way)

    def spoil(change):
        def mishap(home):
            home.shell("PRAGMA wal_checkpoint(TRUNCATE)")
            change(home.database)
            wait_for(lambda: "waiting until" in home.err.read_text())
            home.remove()
        return mishap

    def run(name, mishap):
        home = Home(tmp_path / name)
        home.add("kept", 3)
        home.back_up()
        home.add("undone", 3)
        with home.following() as export:
            home.wait_for("undone2")
            mishap(home)
            home.add("new", 4)
            sent = home.wait_for("new3")
        assert export.returncode == 0 and home.err.read_text().count("waiting until") <= 1
        assert sql(home.database, "PRAGMA integrity_check") == [("ok",)]
        return sent[6:]

    mishaps = {
        **{way: restore(way) for way in ("restore", "cp", "mv")},
        "deleted": spoil(os.remove),
        "truncated": spoil(lambda path: os.truncate(path, 0)),
        "damaged": spoil(lambda path: path.write_bytes(path.read_bytes()[:100] + b"x" * 9000)),
        "moved": spoil(lambda path: path.rename(path.with_name("moved.db")))}
    with ThreadPoolExecutor(len(mishaps)) as threads:
        results = dict(zip(mishaps, threads.map(run, mishaps, mishaps.values())))
    assert results == dict.fromkeys(mishaps, names("new", 4))


def test_a_database_that_stays_away_ends_the_export_after_retry_for(home):
    home.add("a", 1)
    with home.following("--json", "--retry-for", "0.5s") as export:
        home.wait_for("a0")
        home.remove()
        assert export.wait(20) == 2 and "still cannot be read" in home.err.read_text()


def test_the_database_is_closed_while_a_server_is_waited_for(home):
    home.add("a", 1)
    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        server.settimeout(20)
        export = stack.enter_context(
            home.following("--otlp", f"http://127.0.0.1:{server.getsockname()[1]}"))
        with server.accept()[0]:
            held = {Path(os.readlink(fd)).suffix for fd in Path(f"/proc/{export.pid}/fd").iterdir()}
        server.close()
    assert ".cursor" in held and not held & {".db", ".db-wal", ".db-shm"}
