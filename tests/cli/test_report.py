"""`hooklag report`, and through it what every reader of FILE... shares."""
import math
import os
import random
import re
import sqlite3
import subprocess
import time
from contextlib import closing

import pytest

from recordings import (BUILD, HOOKLAG, as_json, at, callback, hooklag, lines, mark, record,
                        refusal, refused, save, sql, traced)

either_kind = pytest.mark.parametrize("name", ["a.db", "a.jsonl"])


def counts(*arguments, **named):
    return {group["key"]: group["count"]
            for group in as_json("report", *arguments, **named)["groups"]}


@either_kind
def test_percentiles_are_nearest_rank(tmp_path, name):
    draw = random.Random(4)
    values = [round(draw.lognormvariate(3, 2), 3) for _ in range(1500)]
    path = save(tmp_path / name, [callback(i, handler_ms=ms, lag_ms={"edge": -ms})
                                  for i, ms in enumerate(values)])
    [group] = as_json("report", path)["groups"]
    assert group["count"] == len(values)
    for rank, share in {"p50": 0.5, "p95": 0.95, "p99": 0.99, "max": 1}.items():
        index = math.ceil(share * len(values)) - 1
        assert group["ms"]["handler"][rank] == pytest.approx(sorted(values)[index], rel=0.01)
        assert group["lag_ms"]["edge"][rank] == pytest.approx(-sorted(values)[-1 - index], rel=0.01)
        assert group["ms"]["tls"][rank] is None


@either_kind
def test_groups_and_ranges(tmp_path, name):
    hops = [{"role": "proxy", "name": "nginx", "pid": 5}, {"role": "app", "name": "php", "pid": 7}]
    path = save(tmp_path / name, [callback(0, provider="stripe", hops=hops), callback(3599, "a"),
                                  callback(3600, "b", host="web-2", path="/refund")])
    assert counts("--by", "hour", path) == {at(0): 2, at(3600): 1}
    assert counts("--by", "hour", "--zone", "Asia/Kolkata", path) == {
        "2026-03-14T14:00:00.000000+05:30": 1, "2026-03-14T15:00:00.000000+05:30": 2}
    assert counts("--by", "host", path) == {"web-1": 2, "web-2": 1}
    assert counts("--by", "path", path) == {"/pay": 2, "/refund": 1}
    assert counts("--by", "provider", path) == {"stripe": 1, None: 2}
    assert counts("--by", "worker", path) == {"web-1/php/7": 1, None: 2}
    assert counts("--since", at(3599), "--until", at(3600), path) == {"all": 1}
    assert counts("--since", "2026-03-14 18:00", "--zone", "+08:00", path) == {"all": 1}
    assert counts("--since", "1s", path) == {}
    assert "2026-03-14 10:00" in hooklag("report", "--by", "hour", path).stdout


@either_kind
def test_a_long_history_out_of_order_comes_out_by_the_hour(tmp_path, name):
    hours = [*range(700), 90000]
    records = [callback(3600 * hour + second) for hour in hours for second in (0, 3599)]
    random.Random(1).shuffle(records)
    found = counts("--by", "hour", save(tmp_path / name, records))
    assert list(found.items()) == [(at(3600 * hour), 2) for hour in hours]


def test_a_scanner_cannot_crowd_out_a_real_path():
    records = [callback(i, path=f"/scan/{i}") for i in range(3000)]
    found = counts("--by", "path", "-", input=lines(records + [callback(1) for _ in range(50)]))
    assert (found["/pay"], sum(found.values()), len(found)) == (50, 3050, 1001)


def test_a_record_in_two_files_counts_once(tmp_path):
    records = traced(0, 100, *[callback(i) for i in range(1, 11)])
    files = [save(tmp_path / "a.db", records), save(tmp_path / "a.jsonl", records[5:]),
             save(tmp_path / "b.jsonl", [each | {"host": "web-2"} for each in records])]
    assert counts("--by", "host", *files, files[0]) == {"web-1": 10, "web-2": 10}


def test_a_mark_finds_its_callback_in_another_file(tmp_path):
    first = callback(0)
    files = [save(tmp_path / "1.jsonl", [first]),
             save(tmp_path / "2.jsonl", [mark(first, "handled", 3.001)])]
    assert as_json("report", *files)["groups"][0]["lag_ms"]["handle"]["max"] == 3000


def test_bad_lines_are_warnings():
    whole = lines([callback(0)])
    text = "\ufeff" + whole.replace("\n", "\r\n\n") + whole[:150] + whole + whole + whole[:-30]
    done = hooklag("report", "-", input=text)
    assert (done.returncode, done.stdout.split()[0]) == (0, "2")
    assert "line 3 is not a whole record" in done.stderr and "line 5 is cut" in done.stderr


def test_losses_and_unknown_types_are_mentioned():
    done = hooklag("report", "-", input=lines(
        [callback(0), record("loss", at=at(1), events=12), record("novel")]))
    assert "lost 12 events" in done.stderr and "1 record of a type" in done.stderr


def test_unusable_input_is_refused(tmp_path):
    foreign, newer = tmp_path / "foreign.db", save(tmp_path / "newer.db", [])
    sql(foreign, "CREATE TABLE callbacks (x)")
    sql(newer, "PRAGMA user_version = 2")
    assert "not a hooklag database" in refusal("report", foreign)
    assert "newer hooklag" in refusal("report", newer)
    assert "newer hooklag" in refusal("report", "-", input='{"v": 2, "type": "callback"}\n')
    assert "no hooklag records" in refusal("report", "-", input="event_id,sent_at\n")
    assert "No such file" in refusal("report", tmp_path / "absent")
    assert "Is a directory" in refusal("report", tmp_path)
    assert "no FILE" in refusal("report")
    assert "ambiguous" in refusal("report", "--since", "01/02/2026", newer)


def test_a_damaged_database_is_an_error_not_a_short_report(tmp_path):
    path = save(tmp_path / "a.db", [callback(i) for i in range(500)])
    os.truncate(path, path.stat().st_size // 2)
    assert "malformed" in refusal("report", path)


def test_a_database_can_be_read_while_it_is_locked(tmp_path):
    path = save(tmp_path / "what?#%20.db", [callback(0)])
    with closing(sqlite3.connect(path)) as db:
        db.execute("BEGIN EXCLUSIVE")
        assert counts(path) == {"all": 1}


def test_a_long_run_shows_progress_on_a_terminal_only():
    ours, terminal = os.openpty()
    runs = [subprocess.Popen([HOOKLAG, "report", "-"], stdin=subprocess.PIPE, text=True,
                             stdout=subprocess.PIPE, stderr=stderr)
            for stderr in (terminal, subprocess.PIPE)]
    for run in runs:
        run.stdin.write("\n" * 200000)  # more than a pipe holds, so the run has begun after it
    time.sleep(1.1)
    outputs = [run.communicate(lines([callback(0)])) for run in runs]
    os.close(terminal)
    shown = os.read(ours, 4096)
    os.close(ours)
    assert b"%" in shown and shown.endswith(b"\r\x1b[K")
    assert outputs[1] == (outputs[0][0], "")


def test_the_documented_queries_find_rows(tmp_path):
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime())
    path = save(tmp_path / "a.db", [refused(0, "a", arrived_at=now, hops=[{"result": "closed"}])])
    queries = re.findall(r"```sql\n(.*?)```", (BUILD.parent / "docs/database.md").read_text(), re.S)
    assert [len(sql(path, query)) for query in queries] == [1, 1, 1]
