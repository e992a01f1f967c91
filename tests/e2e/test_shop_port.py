"""What a trace shows, keeps and counts on a port that serves more than callbacks."""
import json
import signal
import sqlite3
import ssl
import time

import pytest
from backends import fetch
from harness import Connection, post

LIMITED = "client_max_body_size 1k; proxy_pass http://127.0.0.1:8080;"


def notice(number, path="/pay", padding=0):
    return post(path, port=80, body=json.dumps({"pad": "x" * padding, "ref": f"evt_{number}"}))


def browse(count=3):
    for _ in range(count):
        assert post("/page", port=80, method="GET", body="").status == 200
    assert post("/form?status=500", port=80).status == 500


def trace(rig, *flags, **named):
    rig.shop()
    rig.nginx(LIMITED, listen=80)
    return rig.trace("--port", 80, "--id", "json:ref", *flags, **named)


def samples():
    lines = fetch("http://127.0.0.1:9464/metrics").splitlines()
    return {name.removeprefix("hooklag_").replace('host="h"', "").replace("{}", "")
            .replace("{,", "{"): float(value)
            for name, value in (line.rsplit(" ", 1) for line in lines if line[0] != "#")}


def test_every_request_is_kept_and_only_callbacks_are_judged(rig):
    tracer = trace(rig, "--host", "h", "--metrics", "127.0.0.1:9464")
    browse()
    tracer.wait(4)
    before = samples()
    assert before["judging_all_requests"] == before["unacknowledged_callbacks_total"] == 1
    notice(1)
    browse()
    tracer.wait(9)
    after = samples()
    assert after["judging_all_requests"] == after["unacknowledged_callbacks_total"] == 0
    assert (after['callbacks_total{outcome="answered"}'], after["other_requests_total"]) == (1, 8)
    assert [record["path"] for record in tracer.finish() if record["is_callback"]] == ["/pay"]
    assert len(tracer.records(is_callback=False)) == 8
    assert [tracer.summary[name] for name in ("callbacks", "other_requests", "verdict")] == [
        1, 8, "healthy"]


def test_all_requests_judges_the_shop_too(rig):
    tracer = trace(rig, "--all-requests")
    notice(1)
    for _ in range(3):
        browse(1)
    tracer.finish(7)
    assert (tracer.summary["callbacks"], tracer.summary["verdict"]) == (7, "not_acked")
    assert len(tracer.records(is_callback=True)) == 1


def test_callbacks_only_keeps_one_that_was_refused_before_any_was_recognised(rig):
    tracer = trace(rig, "--callbacks-only", "--db", rig.dir / "only.db")
    browse()
    assert [notice(number, padding=60000).status for number in range(3)] == [413] * 3
    time.sleep(1)
    notice(4)
    tracer.wait(4)
    assert tracer.stop(signal.SIGINT) == 0
    assert sorted(record["status"] for record in tracer.records(path="/pay", is_callback=True)) == [
        200, 413, 413, 413]
    assert [tracer.summary[name] for name in ("callbacks", "other_requests", "verdict")] == [
        4, 4, "edge_rejects"]
    with sqlite3.connect(rig.dir / "only.db") as database:
        assert database.execute("SELECT path FROM callbacks").fetchall() == [("/pay",)] * 4
    assert len(tracer.records()) == 4
    # The three that were taken for callbacks later had been left out at first.
    assert 4 <= sum(each["other_requests"] or 0 for each in tracer.records("clock")) <= 7


def test_the_table_has_rows_for_callbacks_alone(rig):
    tracer = trace(rig, as_json=False)
    browse()
    notice(1)
    browse()
    notice(2)
    tracer.wait_until(lambda: "evt_2" in tracer.stdout, "the last row")
    assert tracer.stop(signal.SIGINT) == 0
    assert "/page" not in tracer.stdout and "/form" not in tracer.stdout
    assert "Summary: 2 callbacks" in tracer.stdout and "8 other requests" in tracer.stdout


def test_the_table_shows_everything_until_a_callback_comes_and_says_so(rig):
    tracer = trace(rig, as_json=False)
    browse()
    tracer.wait_until(lambda: "No callback has been recognised" in tracer.stdout, "the notice")
    assert "/form" in tracer.stdout
    notice(1)
    browse()
    notice(2)
    tracer.wait_until(lambda: "evt_2" in tracer.stdout, "the last row")
    before, after = tracer.stdout.split("A callback has been recognised")
    assert (before.count("/page"), after.count("/page"), after.count("evt_")) == (3, 0, 2)


@pytest.mark.parametrize("flags", [["--callbacks-only"], ["--path", "/pay"]])
def test_a_failed_connection_tells_how_many_requests_were_left_out(rig, flags):
    rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443, *flags)
    for _ in range(5):
        assert post("/page").status == 200
    time.sleep(1)
    with Connection(tls=False) as connection, pytest.raises(ssl.SSLError):
        connection.handshake(context=ssl.create_default_context())
    [failure] = tracer.wait(1, "connection")
    assert failure["other_requests"] == 5 and not tracer.records()
