"""A clock that is really wrong, and really stepped. These run only in a QEMU guest."""
import contextlib
import ctypes
import json
import struct
import time

import pytest
from harness import IN_GUEST, Connection, assert_delay, post, request, seconds
from timeservers import Scripted

pytestmark = pytest.mark.guest("5.10", "6.1", "6.12")
ADJ_MAXERROR, ADJ_STATUS, STA_UNSYNC = 0x4, 0x10, 0x40


def step(by_s):
    assert IN_GUEST
    time.clock_settime(time.CLOCK_REALTIME, time.time() + by_s)


@contextlib.contextmanager
def stepped(by_s):
    step(by_s)
    try:
        yield
    finally:
        step(-by_s)


def leave_as_a_daemon_would(status, max_error_s):
    assert IN_GUEST
    timex = struct.pack("I4x16xq8xi", ADJ_MAXERROR | ADJ_STATUS, int(max_error_s * 1e6), status)
    assert ctypes.CDLL(None).adjtimex(ctypes.create_string_buffer(timex, 256)) >= 0


def clock(rig, *flags):
    done = rig.hooklag("clock", "--json", *flags)
    return json.loads(done.stdout), done.returncode


def test_twelve_seconds_slow_with_no_daemon(rig):
    with Scripted() as server, stepped(-12):
        record, status = clock(rig, "--ntp", server.address)
    assert (record["state"], record["kernel_offset_ms"], status) == ("drifted", 0, 1)
    assert record["offset_ms"] == pytest.approx(-12000, abs=record["offset_error_ms"] + 100)


def test_a_dead_daemon_shows_before_the_kernel_gives_up(rig):
    try:
        leave_as_a_daemon_would(0, 0.01)
        with Scripted() as server:
            record, status = clock(rig, "--ntp", server.address)
        assert (record["state"], status) == ("ok", 0)
        leave_as_a_daemon_would(0, 2.1)
        record, status = clock(rig)
        assert (record["state"], record["synced"], status) == ("stale", True, 1)
    finally:
        leave_as_a_daemon_would(STA_UNSYNC, 16)


def test_a_trace_reports_drift_and_a_step_in_mid_request(rig):
    shop = rig.shop()
    with Scripted() as server, stepped(-12):
        tracer = rig.trace("--port", 8080, "--ntp", server.address)
        drifted = tracer.wait(1, "clock", state="drifted")[0]
        assert drifted["kernel_offset_ms"] == 0
        assert drifted["offset_ms"] == pytest.approx(-12000, abs=drifted["offset_error_ms"] + 100)

        sent_s = time.time()
        with Connection(8080) as connection:
            connection.send(request("/across?sleep=2000"))
            with stepped(-500):
                assert not shop.served()
                assert connection.response().status == 200
                assert post("/after", port=8080).status == 200
                across, after = tracer.finish(2)

    assert_delay(across, "handler", 2000)
    assert seconds(across["arrived_at"]) == pytest.approx(sent_s, abs=2)
    assert seconds(across["replied_at"]) - seconds(across["arrived_at"]) == pytest.approx(
        across["total_ms"] / 1000, abs=0.01)
    assert seconds(after["arrived_at"]) == pytest.approx(sent_s - 500, abs=30)
    [report] = [record for record in tracer.records("clock") if record["step_ms"]]
    assert report["step_ms"] == pytest.approx(-500e3, abs=200)
    assert report["offset_ms"] == pytest.approx(drifted["offset_ms"] + report["step_ms"], abs=1)
    # The handler's sleep delayed a request, so it ranks above the clock, which delayed none.
    assert tracer.summary["verdict"] == "handler_blocked"
    assert "2. clock_drift on guest (high confidence)" in tracer.stderr
