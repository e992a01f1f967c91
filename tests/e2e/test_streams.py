"""A shop's streams and idle connections never cost a callback its record, and are no loss."""
import contextlib
import json
import resource
import time

import pytest
from h2.events import ResponseReceived

from harness import RECEIVERS, Connection, assert_joined, request
from harness.http2 import Http2Connection

PASS_ON = ('proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection ""; '
           "proxy_read_timeout 10m;")
POOL = "upstream app { server 127.0.0.1:8080; keepalive 16; } keepalive_timeout 10m;"
STREAMS_EACH = 100


@pytest.fixture
def stack(rig):
    """Closes the test's connections."""
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
    with contextlib.ExitStack() as made:
        yield made


def start_shop(rig, beat_ms, workers=1):
    app = rig.spawn(rig.files.private("/usr/bin/node"), RECEIVERS / "streams.js", 8080,
                    env={"BEAT_MS": beat_ms}).wait_listening(8080)
    rig.nginx(PASS_ON, listen=["443 ssl http2 reuseport", "80 reuseport"], http=POOL,
              workers=workers)
    return app


def notice(name):
    return json.dumps({"id": name})


def hang(stack, app):
    sender = stack.enter_context(Connection(80))
    sender.send(request("/hang", notice("hangs")))
    app.wait_until(lambda: "handling /hang" in app.stderr, "the handler")
    return sender


def assert_survives(tracer, hanging, kept):
    assert kept.post("/release", notice("later")).status == 200
    assert hanging.response().status == 200
    assert_joined(tracer.one("/hang"), event_id="hangs")
    assert_joined(tracer.one("/release"), event_id="later", peer=kept.peer)


def open_multiplexed_streams(connection):
    for stream in range(1, 2 * STREAMS_EACH, 2):
        connection.h2.send_headers(stream, [
            (":method", "GET"), (":scheme", "https"), (":authority", "localhost"),
            (":path", "/events")], end_stream=True)
        connection.send(connection.h2.data_to_send())
        while not any(isinstance(event, ResponseReceived)
                      for event in connection.h2.receive_data(connection.recv())):
            pass


def test_more_streams_than_fit_give_way_to_a_callback_that_hangs(rig, stack):
    """So many streams on one connection are not packed, so a few thousand fill the memory."""
    count = 22 * STREAMS_EACH
    app = start_shop(rig, beat_ms=1000)
    tracer = rig.trace("--port", 443, "--port", 80, "--id", "json:id")
    kept = stack.enter_context(Connection(80))
    assert kept.post("/pay", notice("first")).status == 200
    hanging = hang(stack, app)
    for _ in range(count // STREAMS_EACH):
        open_multiplexed_streams(stack.enter_context(Http2Connection()))
    tracer.wait(path="/events", outcome="unfinished")
    assert_survives(tracer, hanging, kept)
    tracer.finish()
    assert len(tracer.records(path="/events", outcome="unfinished", status=200)) == count
    assert tracer.records("loss", where="table") == []


def open_stream(stack):
    connection = stack.enter_context(Connection(80))
    connection.send(request("/events", "", method="GET"))
    return connection


@pytest.mark.long
def test_7000_streams_and_5000_idle_connections_fit(rig, stack):
    app = start_shop(rig, beat_ms=15000, workers=2)
    tracer = rig.trace("--port", 443, "--port", 80, "--id", "json:id")
    kept = stack.enter_context(Connection(80))
    assert kept.post("/first", notice("first")).status == 200
    hanging = hang(stack, app)
    for _ in range(70):
        for connection in [open_stream(stack) for _ in range(100)]:
            assert connection.recv().startswith(b"HTTP/1.1 200")
    idle = stack.enter_context(Http2Connection())
    assert idle.post("/page", b"", method="GET") == 200
    for _ in range(4999):
        assert stack.enter_context(Http2Connection()).post("/page", b"", method="GET") == 200
    time.sleep(16)
    assert idle.post("/pay", notice("woken").encode()) == 200
    assert_joined(tracer.one("/pay"), event_id="woken")
    assert_survives(tracer, hanging, kept)
    assert tracer.records(path="/events") == []
    tracer.finish()
    assert len(tracer.records(path="/events", outcome="unfinished", status=200)) == 7000
    assert tracer.records("loss", where="table") == []
