"""`hooklag export --sqlite`, which copies a database, and `--wait`, which waits for one."""
import json
import os
import sqlite3
import subprocess
from contextlib import closing

import pytest

from recordings import HOOKLAG, callback, refusal, save, sql, traced


def dump(path):
    with closing(sqlite3.connect(path)) as db:
        return list(db.iterdump())


@pytest.fixture
def database(tmp_path):
    return save(tmp_path / "a.db", traced(0, 9, callback(1, "a"), callback(2, "b")))


def test_a_copy_has_what_is_committed_to_the_wal_and_no_more(database, tmp_path):
    (temporary := tmp_path / "tmp").mkdir()
    with closing(sqlite3.connect(database)) as writer, (tmp_path / "copy.db").open("wb") as copy:
        with writer:
            writer.execute("UPDATE callbacks SET event_id = 'committed' WHERE event_id = 'a'")
        assert b"committed" not in database.read_bytes()
        writer.execute("UPDATE callbacks SET event_id = 'open' WHERE event_id = 'b'")
        subprocess.run([HOOKLAG, "export", "--sqlite", database], stdout=copy, check=True,
                       env={"TMPDIR": temporary})
    assert sql(copy.name, "SELECT event_id FROM callbacks ORDER BY seq") == [("committed",), ("b",)]
    assert dump(copy.name) == dump(database)
    assert not os.listdir(temporary)


def test_a_copy_is_of_one_whole_database(database, tmp_path):
    for arguments in [], [database, database], ["--since", "1h", database], [database, "--csv"]:
        assert "one whole database" in refusal("export", "--sqlite", *arguments)
    assert "a.jsonl" in refusal("export", "--sqlite", save(tmp_path / "a.jsonl", [callback(1)]))


def test_a_copy_that_cannot_be_made_or_written_fails(database):
    assert "TMPDIR" in refusal("export", "--sqlite", database, env={"TMPDIR": "/nowhere"})
    terminal = os.openpty()
    for out, cause in (terminal[1], "no -t"), (os.open("/dev/full", os.O_WRONLY), "cannot write"):
        done = subprocess.run([HOOKLAG, "export", "--sqlite", database], stdout=out,
                              stderr=subprocess.PIPE, text=True)
        os.close(out)
        assert done.returncode == 2 and cause in done.stderr
    os.close(terminal[0])


def test_an_export_can_start_before_its_database(database, tmp_path):
    later = tmp_path / "later.db"
    assert "only for --follow" in refusal("export", "--json", "--wait", later)
    argv = "timeout", "20", HOOKLAG, "export", "--json", "--follow", "--wait", later
    with subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                          text=True) as export:
        assert "waiting for a trace" in export.stderr.readline()
        database.rename(later)
        assert json.loads(export.stdout.readline())["event_id"] == "a"
        export.terminate()
    assert export.returncode == 0
