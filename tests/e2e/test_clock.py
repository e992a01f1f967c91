"""`hooklag clock`, against real chronyd and against servers that misbehave."""
import json
import time

import pytest
from timeservers import Scripted, chrony, reply

PROBLEMS = ("drifted", "unsynced", "stale")


def clock(rig, *flags):
    done = rig.hooklag("clock", "--json", *flags)
    return json.loads(done.stdout), done


def test_no_reference_gives_no_offset(rig):
    record, done = clock(rig, "--host", "web1")
    assert (record["v"], record["type"], record["host"]) == (1, "clock", "web1")
    assert record["offset_ms"] is None and record["offset_source"] is None
    assert record["max_error_ms"] >= 0 and record["synced"] in (True, False)
    assert record["state"] in ("unsynced", "stale", "unverified")
    assert done.returncode == (record["state"] in PROBLEMS)
    assert "not measured" in rig.hooklag("clock").stdout


def test_the_offset_that_chronyd_serves(rig):
    server = chrony(rig, 12.345)
    # Preemption widens the error that a measurement states, so each must be right within it.
    tries = [clock(rig, "--ntp", server) for _ in range(3)]
    for record, done in tries:
        assert abs(record["offset_ms"] + 12345) <= record["offset_error_ms"] + 1
        assert (record["state"], record["offset_source"], done.returncode) == ("drifted", server, 1)
    assert min(record["offset_error_ms"] for record, _ in tries) < 4
    assert clock(rig, "--ntp", server, "--max-offset", "13s")[0]["state"] != "drifted"
    assert "12.3s slow" in rig.hooklag("clock", "--ntp", server).stdout


def test_a_forged_reply_is_passed_over(rig):
    def answer(request):
        return [b"short", reply(request, 0, origin=b"12345678"), reply(request, time.time() - 60)]

    with Scripted(answer, host="::1") as server:
        record, _ = clock(rig, "--ntp", server.address)
    assert abs(record["offset_ms"] - 60000) <= record["offset_error_ms"] + 1


@pytest.mark.parametrize("fields, words", [
    (None, "did not answer"),
    ({"leap": 3}, "not synchronised"),
    ({"stratum": 0, "code": b"DENY"}, "denies"),
    ({"stratum": 0, "code": b"RATE"}, "fewer requests"),
])
def test_a_server_that_gives_no_time(rig, fields, words):
    with Scripted(lambda request: [reply(request, 0, **fields)] if fields else []) as server:
        record, done = clock(rig, "--ntp", server.address)
    assert record["offset_ms"] is None and words in done.stderr
    assert done.returncode == (1 if record["state"] in PROBLEMS else 2)
    assert len(server.requests) == 1


def test_a_closed_port_and_a_bad_name(rig):
    assert "cannot be reached" in clock(rig, "--ntp", "127.0.0.1:1123")[1].stderr
    done = rig.hooklag("clock", "--ntp", "127.0.0.1:99999")
    assert done.returncode == 2 and "HOST:PORT" in done.stderr


def test_hosts_side_by_side(rig):
    with Scripted(lambda request: [reply(request, time.time() + 12)]) as server:
        slow = rig.write("a.jsonl", clock(rig, "--host=slow", "--ntp", server.address)[1].stdout)
    good = rig.write("b.jsonl", json.dumps(
        clock(rig, "--host=good")[0] | {"synced": True, "max_error_ms": 1, "state": "unverified"})
        + "\n")
    result, done = clock(rig, slow, good)
    hosts = {host["host"]: host for host in result["hosts"]}
    assert done.returncode == 1 and hosts["slow"]["state"] == "drifted"
    assert hosts["slow"]["offset_ms"] == pytest.approx(-12000, abs=1000)
    assert (hosts["good"]["state"], hosts["good"]["offset_ms"]) == ("unverified", None)
    table = rig.hooklag("clock", slow, good).stdout.splitlines()
    assert len(table) == 3 and max(map(len, table)) <= 100 and "s slow" in table[1]
    assert rig.hooklag("clock", good).returncode == 0
