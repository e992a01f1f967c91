"""Apache's role is found with --port alone, and its requests are timed in either role."""
import itertools
import signal
import time

import pytest

from harness import (DELAY_MS, DELAY_S, HOLD_MS, Connection, apache, assert_delay, assert_fields,
                     assert_joined, chunked, post, request, stacks, wait_accepted)
from harness.container import Container
from harness.crowd import assert_crowd, send_crowd
from harness.http2 import Http2Connection

FPM = "127.0.0.1:9000"
ALL_BY_HTTP = apache.proxy_http("127.0.0.1:8080")
API_BY_HTTP = apache.proxy_http("127.0.0.1:8080", path="/api/")
CALL = f"call=8080&call_sleep={DELAY_MS}"


def roles(record):
    return [hop["role"] for hop in record["hops"]]


def assert_proxied(record, *names):
    assert_joined(record)
    assert roles(record) == ["proxy"] * (len(names) - 1) + ["app"], record
    assert [hop["name"] for hop in record["hops"]] == list(names), record


def assert_served_inside(record):
    """PHP ran in Apache, and waited for the shop on port 8080."""
    assert_fields(record, status=200, answered_by="app", downstream_peer="127.0.0.1:8080")
    assert roles(record) == ["app"], record
    assert_delay(record, "handler")
    assert record["handler_ms"]["downstream"] > 0.7 * DELAY_MS, record


def assert_refused_by_apache(record):
    assert_fields(record, status=403, answered_by="edge")
    assert roles(record) == ["proxy"], record


@pytest.mark.parametrize("name, also", [("httpd", apache.PROXY_MODULES),
                                        pytest.param("apache2", ["php"], marks=pytest.mark.vm)])
def test_in_front_of_php_fpm_it_is_the_proxy(rig, name, also):
    stacks.php_fpm(rig, 9000)
    apache.start(rig, apache.proxy_fcgi(FPM), name=name, also=also, workers=4)
    tracer = rig.trace("--port", 443)
    assert post("/denied").status == 403
    assert post(f"/pay?sleep={DELAY_MS}").status == 200
    refused, paid = tracer.finish(2)
    assert_refused_by_apache(refused)
    assert_proxied(paid, name, "php-fpm8.2")
    assert_delay(paid, "handler")


def test_each_request_of_one_worker_has_its_own_role(rig):
    rig.shop()
    apache.start(rig, API_BY_HTTP, apache.MOD_PHP, workers=1)
    tracer = rig.trace("--port", 443)
    with Connection() as sender:
        for target in "/api/first", f"/pay?{CALL}", "/denied", f"/api/pay?sleep={DELAY_MS}":
            sender.post(target)
    first, inside, refused, last = tracer.finish(4)
    assert_proxied(first, "apache2", "shop")
    assert_served_inside(inside)
    assert_refused_by_apache(refused)
    assert_proxied(last, "apache2", "shop")
    assert_delay(last, "handler")


def wait_for_roles(tracer, expected, target="/ready", **where):
    """Sends until the trace has caught up with an Apache that is newer than it."""
    numbers = itertools.count()

    def has_caught_up():
        path = f"{target}{next(numbers)}"
        post(path, **where)
        return [roles(each) for each in tracer.records()][-1:] == [expected]
    tracer.wait_until(has_caught_up, f"a request with the roles {expected}")


@pytest.mark.parametrize("also", [pytest.param((), marks=pytest.mark.long), apache.PROXY_MODULES])
def test_with_mod_php_it_is_the_app_and_its_calls_are_not_read(rig, also):
    rig.shop()
    apache.start(rig, apache.MOD_PHP, also=also, workers=2)
    tracer = rig.trace("--port", 443)
    post(f"/pay?{CALL}")
    post(f"/sleep?sleep={DELAY_MS}")
    called, slept = tracer.finish(2)
    assert_served_inside(called)
    assert_fields(slept, entry="usdt", downstream_peer=None)
    assert slept["handler_ms"]["blocked"] > 0.7 * DELAY_MS, slept


def test_php_cannot_pass_for_the_proxy_by_sending_on_the_same_body(rig):
    """Were its call read, it would match the callback as a try does."""
    rig.shop()
    script = rig.write("relay.php", """<?php
        echo file_get_contents('http://127.0.0.1:8080/pay', false, stream_context_create(['http' =>
            ['method' => 'POST', 'header' => 'Content-Type: application/json',
             'content' => file_get_contents('php://input')]]));""")
    relay = apache.Serving(("php",), f"""
        Alias /pay {script}
        <Files relay.php>
            SetHandler application/x-httpd-php
        </Files>""")
    apache.start(rig, API_BY_HTTP, relay, workers=1)
    tracer = rig.trace("--port", 443)
    with Connection() as sender:
        assert [sender.post(path).status for path in ("/api/pay", "/pay")] == [200, 200]
    assert [roles(each) for each in tracer.finish(2)] == [["proxy", "app"], ["app"]]


@pytest.mark.long
@pytest.mark.parametrize("role, expected", [("app", ["app"]), ("proxy", ["proxy", "app"])])
@pytest.mark.parametrize("also", [(), ["php"]])
def test_a_given_role_overrides(rig, role, expected, also):
    rig.shop()
    apache.start(rig, ALL_BY_HTTP, also=also, workers=2)
    tracer = rig.trace("--port", 443, "--role", f"apache2={role}")
    post()
    assert [roles(each) for each in tracer.finish(1)] == [expected]


@pytest.mark.long
@pytest.mark.parametrize("also", [(), ["php"]])
def test_a_dead_upstream_is_a_refused_try(rig, also):
    apache.start(rig, apache.proxy_fcgi(FPM), also=also, workers=2)
    tracer = rig.trace("--port", 443)
    assert post().status == 503
    [record] = tracer.finish(1)
    assert_fields(record, answered_by="edge")
    assert_fields(record["hops"][-1], address=FPM, result="refused")


def test_two_apaches_behind_nginx_have_their_own_roles(rig):
    """The proxy is in a container, where only its first request leads the trace."""
    container = Container(rig)
    rig.shop()
    apache.start(rig, apache.MOD_PHP, port=82, tls=False, workers=2)
    apache.start(rig, apache.proxy_http(f"{container.gateway}:82"), port=81, tls=False,
                 prefix=container.prefix)
    rig.nginx(f"proxy_pass http://{container.ip}:81;")
    tracer = rig.trace("--port", 443)
    post(f"/pay?{CALL}")
    [record] = tracer.finish(1)
    assert_proxied(record, "nginx", "apache2", "apache2")
    assert_delay(record, "handler")
    assert_fields(record, downstream_peer="127.0.0.1:8080")


@pytest.mark.long
@pytest.mark.parametrize("also", [(), ["php"]])
def test_an_apache_that_starts_after_the_trace(rig, also):
    stacks.php_fpm(rig, 9000)
    rig.nginx("proxy_pass http://127.0.0.1:81;")
    tracer = rig.trace("--port", 443)
    apache.start(rig, apache.proxy_fcgi(FPM), also=also, port=81, tls=False, workers=2)
    wait_for_roles(tracer, ["proxy", "proxy", "app"])
    wait_for_roles(tracer, ["proxy", "proxy"], "/static/missing")


def reload(server):
    old = set(server.children())
    server.send_signal(signal.SIGUSR1)
    server.wait_until(lambda: server.children() and not old & set(server.children()), "new workers")


@pytest.mark.long
def test_a_restart_and_a_reload_change_the_role(rig):
    stacks.php_fpm(rig, 9000)
    rig.shop()
    first = apache.start(rig, apache.MOD_PHP, workers=2)
    inside = first.config.read_text()
    tracer = rig.trace("--port", 443)
    wait_for_roles(tracer, ["app"])
    first.stop()

    second = apache.start(rig, apache.proxy_fcgi(FPM), mpm="prefork", workers=2)
    post("/restarted")
    wait_for_roles(tracer, ["proxy", "app"])

    second.config.write_text(inside)
    reload(second)
    reload(second)  # mod_php starts only when it is loaded for the second time
    post(f"/reloaded?{CALL}")
    assert_served_inside(tracer.one("/reloaded"))


@pytest.mark.long
@pytest.mark.parametrize("also", [(), ["php"]])
@pytest.mark.parametrize("serving", [apache.proxy_ajp("127.0.0.1:8009", options="secret=s3"),
                                     apache.mod_jk(8009, "s3")], ids=["proxy_ajp", "mod_jk"])
def test_in_front_of_tomcat_it_is_the_proxy(rig, serving, also):
    stacks.tomcat(rig, 8009, ajp_secret="s3")
    apache.start(rig, serving, also=also, workers=2)
    post("/warm")
    tracer = rig.trace("--port", 443)
    post(f"/pay?sleep={DELAY_MS}")
    post("/denied")
    paid, refused = tracer.finish(2)
    assert_proxied(paid, "apache2", "java")
    assert_delay(paid, "handler")
    assert_refused_by_apache(refused)


@pytest.mark.long
@pytest.mark.parametrize("connect", [Connection, Http2Connection])
def test_mod_wsgi_beside_a_proxied_path(rig, connect):
    rig.shop()
    apache.start(rig, API_BY_HTTP, apache.MOD_WSGI, http2=True, workers=4)
    post("/warm")
    tracer = rig.trace("--port", 443)
    with connect() as sender:
        sender.post(f"/api/pay?sleep={DELAY_MS}")
        sender.post(f"/pay?sleep={DELAY_MS}", b"{}", {"Content-Length": 2})
    passed_on, inside = tracer.finish(2)
    assert_proxied(passed_on, "apache2", "shop")
    assert roles(inside) == ["app"], inside
    for record in passed_on, inside:
        assert_delay(record, "handler")


@pytest.mark.long
def test_a_try_that_never_began_leaves_the_threads_next_call_unread(rig):
    """mod_proxy gives up at once on an upstream that is disabled, and releases nothing."""
    rig.shop()
    script = rig.write("call.py", f"""if True:
        from urllib.request import urlopen
        def application(environ, start_response):
            urlopen("http://127.0.0.1:8080/downstream?sleep={DELAY_MS}").read()
            start_response("200 OK", [])
            return [b"success"]""")
    apache.start(rig, apache.proxy_http(FPM, path="/api/", options="status=+D"),
                 apache.Serving(("wsgi",), f"WSGIScriptAlias /pay {script}"), workers=1)
    post("/pay")
    tracer = rig.trace("--port", 443)
    assert [post(path).status for path in ("/api/pay", "/pay")] == [503, 200]
    assert_served_inside(tracer.one("/pay"))


@pytest.mark.long
def test_a_cgi_script_is_an_app_and_no_answer_of_apaches_own(rig):
    script = rig.write("pay.cgi", "#!/bin/sh\nprintf 'Status: 403\\n\\nno'\n")
    script.chmod(0o755)
    apache.start(rig, apache.Serving(("cgi",), f"ScriptAlias /pay {script}"), mpm="prefork",
                 also=apache.PROXY_MODULES, workers=2)
    tracer = rig.trace("--port", 443)
    assert post("/pay").status == post("/denied").status == 403
    assert [each["answered_by"] for each in tracer.finish(2)] == ["app", "edge"]


@pytest.mark.long
@pytest.mark.parametrize("mpm, also", [("event", ()), ("worker", ()), ("prefork", ["php"])])
def test_each_delay_on_a_kept_connection(rig, mpm, also):
    """With the event MPM, one thread accepts and any other may take each request."""
    rig.shop("--pool", threads=1)
    server = apache.start(rig, ALL_BY_HTTP, mpm=mpm, also=also, workers=8)
    tracer = rig.trace("--port", 443)
    with Connection(tls=False) as connection:
        connection.handshake(DELAY_S).post("/tls")
        connection.send(request(f"/handler?sleep={HOLD_MS}"))
        wait_accepted(443)
        time.sleep(DELAY_S / 8)
        post("/app_wait")
        connection.response()
        with server.paused():
            connection.send(request("/edge_wait"))
            time.sleep(DELAY_S)
        connection.response()
        whole = request("/upload", chunked(b"one", b"two"), {"Transfer-Encoding": "chunked"})
        connection.send(whole[:-9])
        time.sleep(DELAY_S)
        connection.send(whole[-9:])
        connection.response()
        time.sleep(DELAY_S)
        connection.post("/after_idling")
    for segment in "tls", "handler", "app_wait", "edge_wait", "upload":
        record = tracer.one(f"/{segment}")
        assert_proxied(record, "apache2", "shop")
        assert_delay(record, segment)
    assert tracer.one("/after_idling")["total_ms"] < DELAY_MS / 2


@pytest.mark.long
@pytest.mark.parametrize("app, mpm, also", [
    (stacks.php_fpm, "event", ()), (stacks.php_fpm, "prefork", ["php"]),
    (stacks.node, "event", ()), (stacks.node, "event", ["wsgi"])])
def test_concurrent_senders(rig, app, mpm, also):
    app(rig, 8080, 16)
    apache.site(mpm=mpm, also=also, workers=20)(rig, app)
    tracer = rig.trace("--port", 443)
    assert_crowd(tracer, send_crowd(rig, 200), link="exact")


def test_http2_streams_are_joined_to_their_own_requests(rig):
    rig.shop("--pool", threads=8)
    apache.start(rig, ALL_BY_HTTP, http2=True)
    tracer = rig.trace("--port", 443)
    with Http2Connection() as sender:
        streams = [sender.start(f"/slow?sleep={DELAY_MS}&status=201")]
        streams += [sender.start(f"/fast{each}?status={each}") for each in (202, 203)]
        assert [sender.status(each) for each in streams] == [201, 202, 203]
    tracer.finish(3)
    assert_delay(tracer.one("/slow"), "handler")
    for path, status in ("/slow", 201), ("/fast202", 202), ("/fast203", 203):
        assert_joined(tracer.one(path), status, protocol="HTTP/2")
