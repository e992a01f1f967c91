"""uWSGI behind nginx and Apache, in its own protocol."""
import contextlib

import pytest
from callbacks import CALLBACKS, SECRET
from harness import (DELAY_MS, DELAY_S, HOLD_MS, assert_delay, assert_fields, assert_joined,
                     far_host, post, stacks, uwsgi)
from harness.crowd import SENDERS, assert_crowd, send_crowd
from harness.http2 import Http2Connection
from twins import check_twins

LONG = pytest.mark.long
PROXIES = [uwsgi.behind_nginx, pytest.param(uwsgi.behind_apache, marks=LONG)]


def check_queue(rig, app):
    """The app has one worker."""
    holder = rig.background(post, f"/holder?sleep={HOLD_MS}")
    app.wait_until(lambda: "handling /holder" in app.stderr, "the handler to start")
    assert post("/queued?status=403").status == 403
    assert holder.result().status == 200


@pytest.mark.parametrize("proxy, transport", [
    (uwsgi.behind_nginx, "unix"), pytest.param(uwsgi.behind_nginx, "tcp", marks=LONG),
    pytest.param(uwsgi.behind_apache, "tcp", marks=LONG),
    pytest.param(uwsgi.behind_apache, "unix", marks=LONG)])
def test_handler_and_queue(rig, proxy, transport):
    listen = 8080 if transport == "tcp" else rig.dir / "app.sock"
    app = uwsgi.start(rig, listen, workers=1)
    proxy(rig, listen)
    tracer = rig.trace("--port", 443)
    check_queue(rig, app)
    assert_joined(tracer.one("/holder"), entry="read")
    assert_delay(tracer.one("/holder"), "handler")
    assert tracer.one("/holder")["handler_ms"]["blocked"] > DELAY_MS
    assert_joined(tracer.one("/queued"), 403, held_by="/holder")
    assert_delay(tracer.one("/queued"), "app_backlog")
    assert [hop["result"] for hop in tracer.one("/queued")["hops"]] == ["answered"] * 2


@pytest.mark.parametrize("proxy", PROXIES)
@pytest.mark.parametrize("app, threads", [("shop_wsgi", 4),
                                          pytest.param("unsized_wsgi", 1, marks=LONG)])
def test_crowd(rig, proxy, app, threads):
    uwsgi.start(rig, 8080, workers=SENDERS, threads=threads, app=app)
    proxy(rig, 8080)
    tracer = rig.trace("--port", 443)
    assert_crowd(tracer, send_crowd(rig, 96), link="exact")
    check_twins(rig, tracer)
    tracer.finish()
    assert_fields(tracer.summary, ambiguous=0, lost_events=0)


@pytest.mark.parametrize("proxy", PROXIES)
@pytest.mark.parametrize("transport", ["tcp", pytest.param("unix", marks=LONG)])
def test_answers_that_end_with_the_close(rig, proxy, transport):
    listen = 8080 if transport == "tcp" else rig.dir / "app.sock"
    uwsgi.start(rig, listen, app="unsized_wsgi")
    proxy(rig, listen)
    tracer = rig.trace("--port", 443)
    orders = {"/slow": f"sleep={DELAY_MS}", "/lingers": f"linger={DELAY_MS}"}
    for sent in [rig.background(post, f"{path}?{order}") for path, order in orders.items()]:
        assert sent.result().body == b"success"
    for path in orders:
        assert_joined(tracer.one(path))
        assert_delay(tracer.one(path), "handler")
        assert tracer.one(path)["handled_at"]
        assert tracer.one(path)["hops"][-1]["result"] == "answered"


@pytest.mark.parametrize("directives", [
    "sendfile on;", pytest.param("", marks=LONG),
    pytest.param("uwsgi_request_buffering off; uwsgi_buffering off;", marks=LONG)])
def test_large_bodies_and_providers(rig, directives):
    uwsgi.start(rig, 8080, flags=["--post-buffering", 8192] * (directives == ""))
    uwsgi.behind_nginx(rig, 8080, directives, listen="443 ssl http2")
    tracer = rig.trace("--port", 443)
    large = [rig.background(post, f"/large/{n}?sleep={DELAY_MS}&status={201 + n}", f"{n}" * 300000)
             for n in range(3)]
    for n, sent in enumerate(large):
        assert sent.result().status == 201 + n
        assert_joined(tracer.one(f"/large/{n}"), 201 + n)
        assert_delay(tracer.one(f"/large/{n}"), "handler")
    post("/alipay", CALLBACKS["alipay"].body, CALLBACKS["alipay"].headers)
    assert_joined(tracer.one("/alipay"), provider="alipay", event_id="evt-alipay", acked=True)
    with Http2Connection() as connection:
        assert connection.status(connection.start("/http2?status=202")) == 202
    assert_joined(tracer.one("/http2"), 202)


@LONG
@pytest.mark.parametrize("size", [12000, 1000000])
def test_refusal_that_leaves_the_body_unread(rig, size):
    uwsgi.start(rig, 8080, app="unsized_wsgi")
    uwsgi.behind_nginx(rig, 8080, "sendfile on;")
    tracer = rig.trace("--port", 443)
    # uWSGI then closes with a reset, and nginx may cut the answer short.
    with contextlib.suppress(ConnectionError):
        post(f"/refused?unread=1&status=403&sleep={DELAY_MS}", "x" * size)
    assert_fields(tracer.one("/refused"), link="exact")
    assert_fields(tracer.one("/refused")["hops"][-1], role="app", status=403)
    assert_delay(tracer.one("/refused"), "handler")


@LONG
def test_through_a_tcp_proxy_and_to_another_host(rig):
    uwsgi.start(rig, 8080)
    stacks.haproxy(rig, port=8081, mode="tcp")
    far_host.start(rig, DELAY_S)
    far = uwsgi.nginx_pass(far_host.ADDRESS)
    uwsgi.behind_nginx(rig, 8081, server=f"location /far {{ {far} }}")
    tracer = rig.trace("--port", 443)
    assert post(f"/near?sleep={DELAY_MS}").status == post("/far").status == 200
    assert_joined(tracer.one("/near"))
    assert_delay(tracer.one("/near"), "handler")
    assert_fields(tracer.one("/far"), answered_by="app", received_at=None)
    assert_delay(tracer.one("/far"), "remote")


def test_traced_port_speaks_uwsgi(rig):
    app = uwsgi.start(rig, 8080, workers=1)
    uwsgi.behind_nginx(rig, 8080)
    tracer = rig.trace("--port", 8080)
    check_queue(rig, app)
    for name in "alipay", "stripe":
        post(f"/{name}?key={SECRET}", CALLBACKS[name].body,
             CALLBACKS[name].headers | {"Cookie": SECRET, "Authorization": SECRET})
        assert_fields(tracer.one(f"/{name}"), protocol="uwsgi", method="POST", status=200,
                      provider=name, event_id=f"evt-{name}", acked=True, answered_by="app")
    assert_delay(tracer.one("/holder"), "handler")
    assert_delay(tracer.one("/queued"), "app_backlog")
    assert_fields(tracer.one("/queued"), status=403, held_by="/holder")
    assert len(tracer.finish()) == 4
    assert SECRET not in tracer.stdout + tracer.stderr
