"""Real app servers, behind nginx and ending TLS themselves, traced with no flag but --port."""
import time

import pytest
from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, assert_delay, assert_fields,
                     assert_joined, current, post, request, stacks, wait_for)
from harness.crowd import assert_crowd, send_crowd
from harness.http2 import Http2Connection
from harness.sender import Piecemeal

# How its entry is stamped; the order that takes up its only worker; where a request then queues.
APPS = {
    stacks.node: ("read", "block", "app_backlog"),
    stacks.gunicorn_sync: ("read", "sleep", "app_backlog"),
    stacks.gunicorn_gthread: ("read", "sleep", "app_wait"),
    stacks.python_asyncio: ("read", "block", "app_backlog"),
    stacks.php_fpm: ("usdt", "sleep", "app_backlog"),
    stacks.go: ("uprobe", "sleep", None),
    stacks.java: ("read", "sleep", "app_wait"),
    stacks.tomcat: ("read", "sleep", "app_wait"),
    stacks.puma: ("read", "sleep", "app_backlog"),
    stacks.puma_cluster: ("read", "sleep", "app_backlog"),
    stacks.uvicorn: ("read", "block", "app_backlog"),
    stacks.uvicorn_uvloop: ("read", "block", "app_backlog"),
    stacks.uvicorn_threads: ("read", "sleep", "handler"),
    current.node_current: ("read", "block", "app_backlog"),
    current.go_current: ("uprobe", "sleep", None),
    current.java_current: ("read", "sleep", "app_wait"),
    current.java_virtual: ("read", "sleep", None),
    current.tomcat_current: ("read", "sleep", "app_wait"),
    current.tomcat_virtual: ("read", "sleep", None),
}
JDK_SERVERS = [stacks.java, current.java_current, current.java_virtual]
TOMCATS = [stacks.tomcat, current.tomcat_current, current.tomcat_virtual]
GO_SERVERS = [stacks.go, current.go_current]
NODE_CLUSTERS = [stacks.node_cluster, current.node_cluster_current]
OVER_TCP = [app for app in APPS if app is not stacks.python_asyncio]
OVER_UNIX = [app for app in OVER_TCP if app not in JDK_SERVERS]
ENDING_TLS = [app for app in APPS if app not in [stacks.php_fpm, *JDK_SERVERS, *TOMCATS]]
ALWAYS_RUN = [stacks.node, stacks.gunicorn_sync, stacks.gunicorn_gthread, stacks.python_asyncio,
              stacks.php_fpm, stacks.go, stacks.java]


def cases(apps, *arguments, quick=ALWAYS_RUN):
    """Those that are not in `quick` are long tests."""
    return [pytest.param(app, *arguments, marks=() if app in quick else pytest.mark.long)
            for app in apps]


def wait_until_probed(tracer):
    """Nothing ties an idle proxy to a unix socket, so the probe follows the first request."""
    def is_probed():
        path = f"/early/{len(tracer.records())}"
        post(path)
        assert_joined(tracer.one(path))
        return tracer.one(path)["entry"] != "read"
    wait_for(is_probed, "the app's probe", 5)


def check_handler_and_queue(rig, app, started, is_probed_late=False, **expected):
    entry, order, queue = APPS[app]
    assert post("/warm-up").status == 200
    tracer = rig.trace("--port", 443)
    if is_probed_late:
        wait_until_probed(tracer)
    earlier = len(tracer.records())
    holder = rig.background(post, f"/holder?{order}={HOLD_MS}")
    started.wait_until(lambda: "handling /holder" in started.stderr, "the handler to start")
    assert post("/queued").status == holder.result().status == 200
    crowd = send_crowd(rig, 32, longest_ms=15)

    record = tracer.one("/holder")
    assert_fields(record, status=200, answered_by="app", entry=entry, **expected)
    assert record["hops"][-1]["pid"] in [started.pid, *started.children()]
    assert_delay(record, "handler")
    if queue:
        assert_delay(tracer.one("/queued"), queue)
    else:
        assert tracer.one("/queued")["total_ms"] < DELAY_MS
    assert_crowd(tracer, crowd, entry=entry, **expected)
    assert len(tracer.finish()) == earlier + 2 + len(crowd)
    assert post("/after").status == 200
    return record


@pytest.mark.parametrize("app, transport", [
    *cases(OVER_TCP, "tcp"),
    *cases(OVER_UNIX, "unix", quick=[stacks.puma, stacks.php_fpm, stacks.gunicorn_sync])])
def test_behind_nginx(rig, app, transport):
    listen = 8080 if transport == "tcp" else rig.dir / "app.sock"
    started = app(rig, listen, workers=1)
    stacks.nginx_for(rig, app, listen)
    is_probed_late = app in GO_SERVERS and transport == "unix"
    record = check_handler_and_queue(rig, app, started, is_probed_late, link="exact")
    assert record["hops"][-1]["address"] == stacks.address(listen, "unix:")


@pytest.mark.long
@pytest.mark.parametrize("app", [app for app in OVER_TCP if app is not stacks.php_fpm])
def test_kept_connections_to_several_workers(rig, app):
    """Each request on a connection may go to another thread, and some connections are old."""
    started = app(rig, 8080, workers=4)
    rig.nginx("proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection '';",
              http="upstream app { server 127.0.0.1:8080; keepalive 8; }")
    send_crowd(rig, 32, longest_ms=15)
    tracer = rig.trace("--port", 443)
    assert_crowd(tracer, send_crowd(rig, 160, longest_ms=15), link="exact")
    post(f"/slow?sleep={DELAY_MS}")
    assert_joined(tracer.one("/slow"))
    assert_delay(tracer.one("/slow"), "handler")
    assert len(tracer.finish()) == 161
    assert post("/after").status == 200 and started.status is None


@pytest.mark.vm
def test_unix_socket_with_a_probe(rig):
    shop = rig.shop(listen=rig.dir / "app.sock")
    tracer = rig.trace_shop(shop=shop, location=f"proxy_pass http://unix:{rig.dir}/app.sock;")
    with Connection() as connection:
        with shop.paused():
            connection.send(request("/queued"))
            time.sleep(DELAY_S)
        assert connection.response().status == 200
    assert_joined(tracer.one("/queued"), entry="usdt")
    assert_delay(tracer.one("/queued"), "app_backlog")


@pytest.mark.parametrize("app", cases(
    ENDING_TLS, quick=[*ALWAYS_RUN, stacks.puma, stacks.uvicorn_uvloop]))
def test_ending_tls(rig, app):
    record = check_handler_and_queue(rig, app, app(rig, 443, workers=1, tls=True), link="none")
    assert record["tls_at"] and [hop["role"] for hop in record["hops"]] == ["app"], record


@pytest.mark.parametrize("app", cases(ENDING_TLS, quick=[stacks.node, stacks.go]))
def test_slow_handshake_and_upload_with_no_proxy(rig, app):
    app(rig, 443, workers=2, tls=True)
    post("/warm-up")
    tracer = rig.trace("--port", 443)
    shaken = rig.background(lambda: Connection(tls=False).handshake(DELAY_S))
    with Connection() as connection:
        whole = request("/upload")
        connection.send(whole[:-5])
        with shaken.result() as slow:
            slow.post("/tls")
        connection.send(whole[-5:])
        connection.response()
    assert_delay(tracer.one("/tls"), "tls")
    assert_delay(tracer.one("/upload"), "upload")


@pytest.mark.long
@pytest.mark.parametrize("app", [*ENDING_TLS, *NODE_CLUSTERS])
def test_tls_records_in_pieces(rig, app):
    app(rig, 443, workers=16, tls=True)
    tracer = rig.trace("--port", 443)
    crowd = send_crowd(rig, 64, connect=Piecemeal)
    assert_crowd(tracer, crowd)
    assert len(tracer.finish()) == len(crowd)


@pytest.mark.long
@pytest.mark.parametrize("app", [stacks.puma, stacks.uvicorn, stacks.uvicorn_uvloop,
                                 current.node_current])
def test_old_tls_connections_are_not_taken_for_new_ones(rig, app):
    app(rig, 443, workers=16, tls=True)
    with Connection() as used, Connection() as unused:
        used.post()
        tracer = rig.trace("--port", 443)
        sending = rig.background(send_crowd, rig, 64)
        for connection in [used, unused] * 8:  # a busy Puma closes a connection after ten
            assert connection.post("/old?sleep=5").status == 200
    assert_crowd(tracer, sending.result())
    assert len([record for record in tracer.finish() if not record["opaque"]]) == 64
    timed = {record["peer"] for record in tracer.records(opaque=True)}
    assert timed <= {used.peer, unused.peer}
    assert len(timed) + tracer.summary["unseen_connections"] == 2


@pytest.mark.long
@pytest.mark.parametrize("app", cases([stacks.node, stacks.python_asyncio, current.node_current]))
def test_memory_bios_with_outgoing_https_calls(rig, app):
    rig.nginx("return 200;", "8443 ssl")
    app(rig, 443, tls=True)
    tracer = rig.trace("--port", 443)
    crowd = send_crowd(rig, 96, "&call=8443")
    records = assert_crowd(tracer, crowd)
    assert all(len(record["hops"]) == 1 for record in records.values())
    assert len(tracer.finish()) == len(crowd)
    assert "/downstream" not in tracer.stdout


@pytest.mark.parametrize("app", cases(GO_SERVERS))
@pytest.mark.parametrize("tls", [False, pytest.param(True, marks=pytest.mark.long)])
def test_go_with_outgoing_https_calls(rig, app, tls):
    """Go gives the goroutine of a call's handshake to a later connection."""
    rig.nginx("return 200;", "8443 ssl")
    app(rig, 443, tls=tls)
    tracer = rig.trace("--port", 443)
    crowd = send_crowd(rig, 320, "&call=8443", 5, lambda: Connection(tls=tls))
    assert_crowd(tracer, crowd, entry="uprobe")
    assert len(tracer.finish()) == len(crowd)
    assert not tracer.records("unseen") and "/downstream" not in tracer.stdout


@pytest.mark.parametrize("style", [pytest.param("implicit", marks=pytest.mark.vm), "sniffing"])
def test_go_handshakes_outside_net_http(rig, style):
    rig.spawn(rig.files.receiver("handshakes-go"), style,
              *stacks.tls_files(rig, True)).wait_listening(443)
    tracer = rig.trace("--port", 443)
    for serial in range(8):
        assert post(f"/{serial}").status == 200
    assert sorted((record["path"], record["status"]) for record in tracer.finish(8)) == [
        (f"/{serial}", 200) for serial in range(8)]


@pytest.mark.parametrize("loop", ["asyncio", pytest.param("uvloop", marks=pytest.mark.long)])
def test_a_loops_sleep_is_not_that_of_a_handler_in_its_pool(rig, loop):
    """asyncio may find a result before it reads the wake-up for it, if a timer has woken it."""
    stacks.uvicorn(rig, 8080, loop=loop)
    tracer = rig.trace("--port", 8080)
    with Connection(8080) as connection:
        for target in [*(f"/def/computes?burn={ms}" for ms in range(30, 66, 3)),
                       "/async/sleeps?sleep=100"]:
            assert connection.post(target).status == 200
    assert [each["handler_ms"] for each in tracer.wait(12, path="/def/computes")].count(None) >= 6
    assert tracer.one("/async/sleeps")["handler_ms"]["blocked"] > 0


def test_an_apps_own_calls_are_not_hops(rig):
    rig.shop(listen=8081)
    tracer = rig.trace_shop()
    post(f"/callback?call=8081&call_sleep={DELAY_MS}")
    [record] = tracer.finish(1)
    assert_delay(record, "handler")
    assert len(record["hops"]) == 2 and "/downstream" not in tracer.stdout


@pytest.mark.parametrize("app", cases([*GO_SERVERS, *NODE_CLUSTERS]))
def test_http2_ended_in_the_app(rig, app):
    app(rig, 443, tls=True)
    tracer = rig.trace("--port", 443)
    with Http2Connection() as connection:
        slow = connection.start(f"/slow?sleep={DELAY_MS}&status=201")
        assert connection.status(connection.start("/quick?status=202")) == 202
        assert connection.status(slow) == 201
    assert_fields(tracer.one("/slow"), protocol="HTTP/2", status=201)
    assert_delay(tracer.one("/slow"), "handler")
    assert tracer.one("/quick")["total_ms"] < DELAY_MS / 2


@pytest.mark.long
@pytest.mark.parametrize("app", [*GO_SERVERS, *NODE_CLUSTERS])
def test_concurrent_http2_streams_in_the_app(rig, app):
    def send(sender):
        with Http2Connection() as connection:
            streams = {connection.start(f"/{sender}/{each}?sleep={9 * each}&status={210 + each}"):
                       210 + each for each in range(8, 0, -1)}
            assert [connection.status(stream) for stream in streams] == list(streams.values())
    app(rig, 443, tls=True)
    tracer = rig.trace("--port", 443)
    list(rig.threads.map(send, range(16)))
    for record in tracer.finish(128):
        each = int(record["path"].rpartition("/")[2])
        assert_fields(record, protocol="HTTP/2", status=210 + each, entry="read")
        assert record["ms"]["handler"] >= 9 * each - 2, record


def test_large_body_over_fastcgi(rig):
    stacks.php_fpm(rig, 8080)
    stacks.nginx_for(rig, stacks.php_fpm, 8080)
    tracer = rig.trace("--port", 443)
    post(f"/large?sleep={DELAY_MS}&status=202", "x" * 200000)
    assert_joined(tracer.one("/large"), 202, entry="usdt")
    assert_delay(tracer.one("/large"), ("dispatch", "handler"))
