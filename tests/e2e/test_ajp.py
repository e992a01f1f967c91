"""Tomcat behind Apache, by AJP."""
import time

import pytest
from callbacks import CALLBACKS, SECRET
from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, apache, assert_delay, assert_fields,
                     assert_joined, chunked, post, request, stacks)
from harness.crowd import SENDERS, assert_crowd, send_crowd
from harness.http2 import Http2Connection
from twins import check_twins

PRIVATE = {"Cookie": f"session={SECRET}", "Authorization": f"Bearer {SECRET}"}


def serve(rig, workers, options="", secret=SECRET, **named):
    app = stacks.tomcat(rig, 8009, workers, ajp_secret=SECRET, servlet="LazyShop")
    apache.start(rig, apache.proxy_ajp("127.0.0.1:8009", options=f"secret={secret} {options}"),
                 **named)
    post("/warm-up")
    return app


def queue_one(rig, app, path="/queued"):
    """The app has one thread. Returns the status of the request that waits for it."""
    holder = rig.background(post, f"/holder{path}?sleep={HOLD_MS}")
    app.wait_until(lambda: f"handling /holder{path}" in app.stderr, "the handler to start")
    status = post(path).status
    assert holder.result().status == 200
    return status


@pytest.mark.long
def test_crowd_and_bodies(rig):
    """The first connection to Tomcat is older than the trace."""
    serve(rig, SENDERS, http2=True)
    tracer = rig.trace("--port", 443)
    assert post(f"/slow?sleep={DELAY_MS}&status=403").status == 403
    assert_joined(tracer.one("/slow"), 403)
    assert_delay(tracer.one("/slow"), "handler")
    assert tracer.one("/slow")["hops"][-1]["reused"] is not False
    records = assert_crowd(tracer, send_crowd(rig, 96), link="exact")
    assert any(record["hops"][-1]["reused"] for record in records.values())
    check_twins(rig, tracer)

    post("/large", "x" * 300000)
    post("/chunked", chunked(b"a" * 10000, b"b"), {"Transfer-Encoding": "chunked"})
    post("/empty", "")
    post("/patch", method="PATCH")
    post("/get", "", method="GET")
    post("/flushed?flush=20000")
    post("/unread?refuse=403", "y" * 30000)
    with Http2Connection() as connection:
        connection.status(connection.start("/http2"))
    for path in "/large", "/chunked", "/empty", "/patch", "/get", "/flushed", "/unread", "/http2":
        assert_joined(tracer.one(path), 403 if path == "/unread" else 200)
        assert tracer.one(path)["hops"][-1]["result"] == "answered", path
    post("/alipay", CALLBACKS["alipay"].body, CALLBACKS["alipay"].headers | PRIVATE)
    assert_joined(tracer.one("/alipay"), provider="alipay", event_id="evt-alipay", acked=True)
    tracer.finish()
    assert_fields(tracer.summary, ambiguous=0, lost_events=0)
    assert SECRET not in tracer.stdout + tracer.stderr


@pytest.mark.long
@pytest.mark.parametrize("options", ["", "ping=10", "ping=10 disablereuse=on"])
@pytest.mark.parametrize("port", [443, 8009])
def test_full_pool(rig, options, port):
    """With `ping`, it is the CPing that waits for a thread. The second round reuses connections."""
    app = serve(rig, 1, options)
    tracer = rig.trace("--port", port)
    for path in "/first", "/second":
        assert queue_one(rig, app, path) == 200
        assert_fields(tracer.one(path), answered_by="app", held_by=f"/holder{path}")
        assert_delay(tracer.one(path), "app_wait")


@pytest.mark.long
def test_ping_that_times_out_is_not_the_proxys_time(rig):
    app = serve(rig, 1, f"ping={DELAY_MS}ms")
    tracer = rig.trace("--port", 443)
    with app.paused():
        assert post("/refused").status == 503
    record = tracer.one("/refused")
    assert_fields(record, answered_by="edge", received_at=None)
    assert_delay(record, ("failover", "connect"), 2 * DELAY_MS)
    assert [hop["result"] for hop in record["hops"][1:]] == ["abandoned"] * 2


@pytest.mark.long
def test_wrong_secret(rig):
    serve(rig, 1, secret=f"not-{SECRET}")
    tracer = rig.trace("--port", 443)
    assert post("/refused").status == 403
    assert_joined(tracer.one("/refused"), 403)


@pytest.mark.parametrize("options", ["ping=10", pytest.param("", marks=pytest.mark.long)])
def test_traced_port_speaks_ajp(rig, options):
    app = serve(rig, 1, options)
    tracer = rig.trace("--port", 8009, "--db", rig.dir / "trace.db")
    holder = rig.background(post, f"/holder?sleep={DELAY_MS + 200}")
    app.wait_until(lambda: "handling /holder" in app.stderr, "the handler to start")
    assert post("/queued").status == holder.result().status == 200
    assert_delay(tracer.one("/holder"), "handler")
    assert_delay(tracer.one("/queued"), "app_wait")

    for name in "alipay", "stripe", "unionpay":
        post(f"/{name};jsessionid={SECRET}?key={SECRET}", CALLBACKS[name].body,
             CALLBACKS[name].headers | PRIVATE)
        assert_fields(tracer.one(f"/{name}"), protocol="AJP", method="POST", status=200,
                      provider=name, event_id=f"evt-{name}", acked=True, answered_by="app")
    post("/refused?refuse=403", CALLBACKS["alipay"].body, CALLBACKS["alipay"].headers)
    assert_fields(tracer.one("/refused"), status=403, event_id="evt-alipay", acked=False)
    assert len(tracer.finish()) == 6
    assert SECRET not in tracer.stdout + tracer.stderr
    assert all(SECRET.encode() not in path.read_bytes() for path in rig.dir.glob("trace.db*"))


@pytest.mark.long
def test_body_that_the_app_asks_for_late_is_no_slow_upload(rig):
    serve(rig, 4)
    tracer = rig.trace("--port", 8009)
    post(f"/late?before={DELAY_MS}", "x" * 30000)
    post(f"/never?before={DELAY_MS}&refuse=403", "x" * 30000)
    post(f"/chunked?before={DELAY_MS}", chunked(b"a"), {"Transfer-Encoding": "chunked"})
    with Connection() as connection:
        whole = request("/upload", "x" * 30000)
        connection.send(whole[:-5])
        time.sleep(DELAY_S)
        connection.send(whole[-5:])
        connection.response()
    for path in "/late", "/never", "/chunked":
        assert_delay(tracer.one(path), "handler")
    assert_delay(tracer.one("/upload"), "upload")
