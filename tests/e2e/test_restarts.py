"""Servers whose processes come and go while hooklag runs, and connections that precede it."""
import contextlib
import itertools
import signal
import ssl
import threading

import pytest
from harness import (DELAY_MS, Connection, assert_delay, assert_fields, assert_joined, post, stacks,
                     wait_for)


class Traffic:
    """Sends one callback after another, and notes those that the app answered."""

    def __init__(self, rig):
        self.served, self.ending = [], threading.Event()
        self.sender = rig.background(self.send)

    def send(self):
        for serial in itertools.count():
            if self.ending.wait(0.002):
                return
            with contextlib.suppress(ConnectionError, ssl.SSLError):
                if post(f"/{serial}").status == 200:
                    self.served.append(f"/{serial}")

    def flow(self):
        enough = len(self.served) + 10
        wait_for(lambda: len(self.served) >= enough, "more answers")

    def __enter__(self):
        self.flow()
        return self

    def __exit__(self, *_):
        self.ending.set()
        self.sender.result()


def assert_all_recorded(tracer, paths, **expected):
    """Returns the pids that served them, at the edge and in the app."""
    records = [tracer.one(path) for path in paths]
    for record in records:
        assert_joined(record, **expected)
    return [{record["hops"][index]["pid"] for record in records} for index in (0, -1)]


@pytest.mark.vm
def test_nginx_reloaded_then_stopped_and_started(rig):
    shop, nginx = rig.shop(), rig.nginx()
    tracer = rig.trace("--port", 443, "--entry", shop.entry)
    with Traffic(rig) as traffic:
        [old_worker] = nginx.children()
        nginx.send_signal(signal.SIGHUP)
        wait_for(lambda: old_worker not in nginx.children(), "the reload")
        traffic.flow()
        nginx.stop(signal.SIGQUIT)
        rig.nginx()
        traffic.flow()
    workers, _ = assert_all_recorded(tracer, traffic.served, entry="usdt")
    assert len(workers) == 3


def test_app_restarted(rig):
    shop = rig.shop()
    tracer = rig.trace_shop(shop=shop)
    with Traffic(rig) as traffic:
        shop.close()
        wait_for(lambda: post("/down").status == 502, "the shop to end")
        rig.shop()
        traffic.flow()
    _, workers = assert_all_recorded(tracer, traffic.served, entry="usdt")
    assert len(workers) == 2


def test_app_started_after_the_attach(rig):
    rig.nginx()
    tracer = rig.trace("--port", 443)
    rig.shop()
    post()
    assert_joined(tracer.one("/callback"), entry="read")


@pytest.mark.parametrize("app, named, entry", [
    (stacks.php_fpm, {"max_requests": 1}, "usdt"),
    (stacks.gunicorn_sync, {"flags": ["--max-requests", 1]}, "read")], ids=["php_fpm", "gunicorn"])
def test_workers_that_exit_after_one_request(rig, app, named, entry):
    app(rig, 8080, **named)
    stacks.nginx_for(rig, app, 8080)
    tracer = rig.trace("--port", 443)
    paths = [f"/{serial}" for serial in range(12)]
    assert all(post(path).status == 200 for path in paths)
    _, workers = assert_all_recorded(tracer, paths, entry=entry)
    assert len(workers) == len(paths)


def test_tls_workers_that_exit_after_one_request(rig):
    stacks.gunicorn_sync(rig, 443, tls=True, flags=["--max-requests", 1])
    tracer = rig.trace("--port", 443)
    assert all(post().status == 200 for _ in range(8))
    records = tracer.finish(8)
    assert len({each["hops"][0]["pid"] for each in records if each["status"] == 200}) == 8


def send_across_the_attach(rig):
    with Connection() as connection:
        connection.post("/before")
        tracer = rig.trace("--port", 443)
        assert connection.post(f"/after?sleep={DELAY_MS}").status == 200
    return tracer, connection.peer


@pytest.mark.parametrize("server", [stacks.haproxy, stacks.caddy, stacks.go])
def test_tls_connection_older_than_the_attach(rig, server):
    rig.shop()
    server(rig, **{"listen": 443, "tls": True} if server is stacks.go else {})
    tracer, peer = send_across_the_attach(rig)
    [record] = tracer.finish(1)
    assert_fields(record, path="/after", peer=peer, status=200, answered_by="app", tls_at=None)
    assert_delay(record, "handler")


def test_an_older_session_whose_answers_could_be_http2_is_said_to_be_unseen(rig):
    stacks.python_asyncio(rig, 443, tls=True)
    tracer, _ = send_across_the_attach(rig)
    post("/new")
    tracer.wait(kind="unseen", reason="tls_older")
    assert [record["path"] for record in tracer.finish(1)] == ["/new"]


def test_memory_bio_older_than_the_attach_is_timed_from_its_records(rig):
    stacks.node(rig, 443, tls=True)
    tracer, peer = send_across_the_attach(rig)
    post("/new")
    assert len(tracer.finish(2)) == 2 and tracer.one("/new")["opaque"] is None
    assert_fields(tracer.one(None), opaque=True, peer=peer, status=None, tls_at=None)
    assert_delay(tracer.one(None), "handler")
