"""HTTP/2 connections whose header table was built before the trace, or while events were lost."""
import signal

import pytest
from callbacks import CALLBACKS
from harness import assert_fields, assert_joined, post, stacks
from harness.http2 import Http2Connection

STRIPE, SVIX = CALLBACKS["stripe"], CALLBACKS["standard-webhooks"]
ALIPAY = CALLBACKS["alipay"]


def old_connection():
    """Its table already holds the paths and headers that the tests send."""
    connection = Http2Connection()
    for callback in (STRIPE, SVIX, ALIPAY):
        connection.post("/hooks/pay", callback.body, callback.headers)
    return connection


def unreadable(tracer):
    return sum(record["count"] for record in tracer.records("unseen", reason="http2_headers"))


@pytest.mark.parametrize("proxy", [stacks.nginx, stacks.haproxy])
def test_the_upstream_request_gives_path_provider_and_id(rig, proxy):
    rig.shop()
    proxy(rig)
    with old_connection() as connection:
        tracer = rig.trace("--port", 443)
        for callback in (STRIPE, SVIX, ALIPAY, STRIPE):
            connection.post("/hooks/pay", callback.body, callback.headers)
        connection.post("/cart;jsessionid=1?item=2", b"", method="GET")
        for _ in range(2):
            assert connection.post("/denied", STRIPE.body, STRIPE.headers) == 403
        tracer.wait(7)
    *callbacks, page, denied, _ = tracer.finish()

    for record, provider, attempt in zip(
            callbacks, ["stripe", "standard-webhooks", "alipay", "stripe"], [1, 1, 1, 2],
            strict=True):
        assert_joined(record, protocol="HTTP/2", method="POST", path="/hooks/pay", acked=True,
                      provider=provider, event_id=f"evt-{provider}", attempt=attempt,
                      read_whole=True)
    assert_joined(page, method="GET", path="/cart", provider=None)
    assert_fields(denied, method=None, path=None, provider=None, read_whole=False)
    assert unreadable(tracer) == 2


def test_path_selects_by_the_upstream_request_and_counts_the_rest(rig):
    rig.shop()
    stacks.nginx(rig)
    with old_connection() as connection:
        tracer = rig.trace("--port", 443, "--path", "/hooks/")
        connection.post("/page", b"", method="GET")
        connection.post("/hooks/pay", STRIPE.body, STRIPE.headers)
        connection.post("/cart", b"item=1")
        connection.post("/denied", STRIPE.body, STRIPE.headers)
        tracer.wait(1, "unseen")
    [record] = tracer.finish(1)
    assert_joined(record, path="/hooks/pay", provider="stripe", event_id="evt-stripe")
    assert unreadable(tracer) == 1


def test_a_path_that_the_proxy_rewrote_is_counted_and_its_headers_are_no_balancers(rig):
    rig.shop()
    rig.nginx("proxy_pass http://127.0.0.1:8080/app/; proxy_set_header X-Request-Start t=$msec;"
              "proxy_set_header X-Forwarded-For $remote_addr;", "443 ssl http2")
    with old_connection() as connection:
        narrow = rig.trace("--port", 443, "--path", "/hooks/")
        wide = rig.trace("--port", 443)
        connection.post("/hooks/pay", STRIPE.body, STRIPE.headers)
        narrow.wait(1, "unseen")
    assert narrow.finish() == [] and unreadable(narrow) == 1
    [record] = wide.finish(1)
    assert_joined(record, path="/app/hooks/pay", forwarded_for=None, balancer_at=None)
    assert unreadable(wide) == 0


def test_overlapping_streams_each_get_their_own_path(rig):
    rig.shop(threads=8)
    stacks.nginx(rig)
    with old_connection() as connection:
        tracer = rig.trace("--port", 443, "--id", "json:id")
        streams = [connection.open(f"/{number}?sleep={200 - 20 * number}") for number in range(8)]
        post("/other", "", method="GET")
        for stream in reversed(streams):
            connection.end(stream)
        assert {connection.status(stream) for stream in streams} == {200}
    tracer.finish(9)
    for number, stream in enumerate(streams):
        assert_joined(tracer.one(f"/{number}"), event_id=f"evt_{stream}")
    assert_joined(tracer.one("/other"), protocol="HTTP/1.1")
    assert unreadable(tracer) == 0


@pytest.mark.parametrize("flags", [[], ["--path", "/hooks/"]], ids=["all", "by path"])
def test_with_no_proxy_each_request_is_counted(rig, flags):
    stacks.go(rig, 443, tls=True)
    with old_connection() as connection:
        tracer = rig.trace("--port", 443, *flags)
        for _ in range(3):
            connection.post("/hooks/pay", ALIPAY.body, ALIPAY.headers)
        tracer.wait_until(lambda: unreadable(tracer) >= 3, "three to be counted")
    records = tracer.finish()
    assert [(record["path"], record["event_id"]) for record in records] == (
        [] if flags else [(None, "evt-alipay")] * 3)
    assert unreadable(tracer) == 3


def test_a_connection_that_outlived_a_ring_overflow(rig):
    rig.shop("--quiet")
    stacks.nginx(rig)
    tracer = rig.trace("--port", 443, "--path", "/hooks/")
    with old_connection() as connection:
        tracer.wait(3)
        tracer.send_signal(signal.SIGSTOP)
        for _ in range(1200):
            connection.post("/flood", b"a" * 12000)
        tracer.send_signal(signal.SIGCONT)
        tracer.wait(1, "loss", where="kernel")
        tracer.wait_until(lambda: post("/hooks/new") and tracer.records(path="/hooks/new"),
                          "the ring to empty")
        connection.post("/hooks/after", SVIX.body, SVIX.headers)
        assert_joined(tracer.one("/hooks/after"), event_id="evt-standard-webhooks")
