"""Requests that hung before `doctor` or `trace` was started, and traffic that only looks so."""
import contextlib
import fcntl
import socket
import ssl
import time

import pytest

from doctor_answers import codes, doctor
from harness import (RECEIVERS, Connection, apache, callers, far_host, hangs, post, request, stacks,
                     uwsgi, wait_accepted, wait_for)
from harness.container import Container, add_rule
from harness.http2 import Http2Connection
from harness.sender import tls_context

OVERDUE_S = 2.1
POSTGRES = "PostgreSQL (postgres) at 127.0.0.1:5432"
HANG_CODES = {"unanswered", "maybe_unanswered", "query_unanswered"}
FOREVER = "sleep=60000"
SLOW_CALL = "call=9000&call_sleep=60000"
PASS = "proxy_pass http://127.0.0.1:8080;"
KEEP_ALIVE = 'proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";'
UPGRADES = PASS + ("proxy_http_version 1.1; proxy_set_header Upgrade $http_upgrade;"
                   "proxy_set_header Connection $http_connection;")
UPGRADE = {"Upgrade": "websocket", "Connection": "Upgrade", "Sec-WebSocket-Version": 13,
           "Sec-WebSocket-Key": "c2hvcC1zb2NrZXQta2V5IQ=="}
PING, PONG = b"\x89\x00", b"\x8a\x80mask"
long = pytest.mark.long


@pytest.fixture
def held():
    """Takes connections, and closes them as the test ends."""
    with contextlib.ExitStack() as stack:
        yield stack.enter_context


def talker(rig, listen, workers=None, tls=False, **env):
    return rig.spawn(rig.files.private("/usr/bin/node"), RECEIVERS / "talker.js", listen,
                     *stacks.tls_files(rig, tls), env=env).wait_listening(listen)


def gthread(rig, listen, workers=4, tls=False):
    return stacks.gunicorn_sync(rig, listen, 1, tls, ["--worker-class", "gthread", "--threads",
                                                      workers, "--keep-alive", 60])


def send(held, orders, count=3, port=443, **named):
    senders = [held(Connection(port, **named)) for _ in range(count)]
    for sender in senders:
        sender.send(hangs.stripe(f"{hangs.PATH}?{orders}"))
    return senders


def overdue(rig, port=443, status=1):
    """What `doctor` says once all that has been sent is old enough to count."""
    time.sleep(OVERDUE_S)
    return doctor(rig, "--port", port, status=status)


def found(report, *keys):
    return [tuple(each[key] for key in keys) for each in report["unanswered"]]


def assert_quiet(report):
    assert report["unanswered"] == [] and not HANG_CODES & set(codes(report["notes"])), report


def assert_waits(report, count, peer):
    assert "unanswered" in codes(report["problems"]), report["unanswered"]
    assert found(report, "downstream_peer") == [(peer,)] * count, report["unanswered"]
    assert all(each["evidence"] != "possible" and each["age_ms"] >= 2000
               for each in report["unanswered"]), report


def front(rig, app, listen, workers=4):
    """The app behind nginx, which has plain HTTP on port 80 and TLS on 443."""
    listen = rig.dir / "app.sock" if listen == "unix" else listen
    server = app(rig, listen, workers)
    upstream = stacks.address(listen, "unix:")
    rig.nginx(uwsgi.nginx_pass(upstream) if app is uwsgi.start else
              stacks.nginx_pass(app, upstream), listen=[80, "443 ssl http2"])
    return server


def test_callbacks_that_hang_on_a_row_lock(rig):
    with hangs.shop(rig) as lock:
        began = time.monotonic()
        lock.hang(5)
        report = overdue(rig)
        elapsed_ms = (time.monotonic() - began) * 1000
        tracer = rig.trace("--port", 443)
        text = rig.hooklag("doctor", "--port", 443).stdout
        tracer.wait_until(lambda: "from before the trace" in tracer.stderr, "the notice")
        assert lock.release() == [200] * 5
        tracer.wait_until(lambda: "any longer" in tracer.stderr, "the notice of their end")

    [problem] = report["problems"]
    assert problem["code"] == "unanswered"
    for words in ("gunicorn has read 5 requests", f"{POSTGRES} on 5 connections",
                  "pg_blocking_pids"):
        assert words in problem["text"] and words in text
    assert found(report, "listener", "process", "evidence", "downstream_service") == [
        ("127.0.0.1:8080", "gunicorn", "certain", "postgresql")] * 5
    assert all(2000 <= each["age_ms"] <= elapsed_ms + 20 for each in report["unanswered"])
    assert "No problem" not in text and max(map(len, text.splitlines())) <= 100
    [notice] = [line for line in tracer.stderr.splitlines() if "doctor says more" in line]
    assert "5 requests from before the trace are unanswered in gunicorn" in notice
    assert POSTGRES in notice


@long
def test_a_trace_finds_a_hang_whose_senders_have_left(rig):
    """nginx then has no connection that leads to the app."""
    with hangs.shop(rig) as lock:
        lock.hang(3)
        for sender in lock.senders:
            sender.close()
        wait_for(lambda: "nginx" not in rig.run("ss", "-tnp").stdout, "nginx to close its sockets")
        tracer = rig.trace("--port", 443)
        tracer.wait_until(lambda: "3 requests from before the trace" in tracer.stderr, "the notice")
        assert POSTGRES in tracer.stderr


def test_a_worker_that_sleeps_behind_a_unix_socket(rig, held):
    """Only the scheduler knows for how long, and only the proxy that nothing was sent."""
    php = front(rig, stacks.php_fpm, "unix")
    stream = held(Connection(80))
    stream.send(request("/events?stream=1"))
    began = time.monotonic()
    send(held, FOREVER, 2, port=80)
    log = rig.dir / "php-fpm.log"
    php.wait_until(lambda: (php.stderr + log.read_text()).count("handling") >= 3, "the handlers")
    report = overdue(rig, 80)
    assert found(report, "process", "evidence", "downstream_peer") == [
        ("php-fpm8.2", "inferred", None)] * 2
    assert all(2000 <= each["age_ms"] <= (time.monotonic() - began) * 1000
               and each["pid"] in php.children() for each in report["unanswered"])
    assert "a long poll would look the same" in report["problems"][0]["text"]


def idle_traffic(held, port, http2=False):
    """Leaves connections open in every state in which no request waits for the app."""
    for orders in "query", "listen", "none":
        assert held(Connection(port)).post(f"/pay?{orders}=0").status == 200
    reused = held(Connection(port))
    for _ in range(20):
        head, body = request().split(b"\r\n\r\n")
        reused.send(head + b"\r\n\r\n")
        reused.send(body)
        assert reused.response().status == 200
    held(Connection(port))
    held(Connection(port, tls=False))
    Connection(port, tls=False).close()
    stream = held(Connection(port))
    stream.send(request("/events?stream=1", "", method="GET"))
    assert stream.response(head_only=True).status == 200
    if http2:
        held(Http2Connection(port))._send_frames()
        assert held(Http2Connection(port)).post("/pay?query=0") == 200


def websocket(held, port):
    sender = held(Connection(port))
    sender.send(request("/live", "", UPGRADE, "GET"))
    assert sender.response().status == 101 and sender._take(2) == PING
    time.sleep(0.02)
    sender.send(PONG)
    return sender


@pytest.mark.parametrize("place", ["behind", pytest.param("edge", marks=long),
                                   pytest.param("edge_tls", marks=long),
                                   pytest.param("unix", marks=long)])
def test_idle_connections_are_no_alarm(rig, held, place):
    port = 8080 if place == "edge" else 443
    held(socket.create_server(("127.0.0.1", 5140)))
    with hangs.row_lock(rig, "query=0"):
        listen = {"edge_tls": 443, "unix": rig.dir / "app.sock"}.get(place, 8080)
        talker(rig, listen, tls=place == "edge_tls")
        if place in ("behind", "unix"):
            rig.nginx(UPGRADES.replace("127.0.0.1:8080", stacks.address(listen, "unix:")),
                      listen="443 ssl http2")
        websocket(held, port)
        idle_traffic(held, port, http2=port == 443)
        assert_quiet(overdue(rig, port, status=0))


@long
@pytest.mark.parametrize("app", [gthread, stacks.puma, stacks.go, stacks.tomcat, stacks.uvicorn])
@pytest.mark.parametrize("place", ["edge", "edge_tls", 8080, "unix"])
def test_other_servers_idle_connections_are_no_problem(rig, held, app, place):
    port = 8080 if place == "edge" else 443
    is_unreadable = (app, place) == (stacks.tomcat, "edge_tls")
    with hangs.row_lock(rig, "query=0"):
        if place in (8080, "unix"):
            front(rig, app, place, 8)
        else:
            app(rig, port, 8, tls=port == 443)
        idle_traffic(held, port)
        assert_quiet(overdue(rig, port, status=int(is_unreadable)))


@long
@pytest.mark.parametrize("app, proxy", [
    (talker, None), (gthread, None), (stacks.gunicorn_sync, None), (stacks.puma, None),
    (stacks.go, None), (stacks.tomcat, None), (talker, stacks.haproxy), (stacks.go, stacks.caddy),
    (talker, stacks.nginx),
    (talker, lambda rig: rig.nginx(PASS + "proxy_http_version 1.1; proxy_request_buffering off;"))])
def test_an_upload_that_has_stalled_is_no_problem(rig, held, app, proxy):
    app(rig, 8080)
    port = 443 if proxy else 8080
    if proxy:
        proxy(rig)
    held(Connection(port)).send(request(body="x" * 90000)[:40000])
    report = overdue(rig, port, status=0)
    assert set(found(report, "evidence")) <= {("possible",)}


@long
@pytest.mark.parametrize("app", [stacks.gunicorn_sync, gthread, uwsgi.start, talker])
@pytest.mark.parametrize("listen", [8080, "unix"])
def test_a_row_lock_behind_nginx(rig, app, listen):
    with hangs.row_lock(rig, "query=0") as lock:
        front(rig, app, listen)
        assert lock.pay() == 200
        lock.hang(3)
        assert_waits(overdue(rig), 3, "127.0.0.1:5432")
        assert lock.release() == [200] * 3
        assert_quiet(overdue(rig, status=0))


@long
@pytest.mark.parametrize("app", [stacks.php_fpm, stacks.puma, stacks.puma_cluster, stacks.go,
                                 stacks.uvicorn_threads])
@pytest.mark.parametrize("listen", [8080, "unix"])
def test_a_call_that_hangs_behind_nginx(rig, held, app, listen):
    rig.shop(listen=9000)
    front(rig, app, listen)
    assert post(port=80).status == 200
    send(held, SLOW_CALL, 2, port=80)
    wait_accepted(9000, 2)
    report = overdue(rig, 80)
    assert_waits(report, 2, "127.0.0.1:9000")
    assert found(report, "downstream_process") == [("shop",)] * 2


@long
@pytest.mark.parametrize("app", [stacks.gunicorn_sync, gthread, talker])
@pytest.mark.parametrize("port", [8080, 443, 9444])
def test_a_row_lock_at_the_edge(rig, held, app, port):
    with hangs.row_lock(rig, "query=0") as lock:
        app(rig, port, 4, tls=port != 8080)
        lock.hang(0)
        send(held, "query=0", port=port, tls=port != 8080)
        wait_for(lambda: lock.waiting() == 3, "the handlers")
        assert_waits(overdue(rig, port), 3, "127.0.0.1:5432")


@long
@pytest.mark.parametrize("proxy", [None, stacks.nginx, stacks.haproxy, stacks.caddy])
def test_streams_of_http2(rig, held, proxy):
    with hangs.row_lock(rig, "query=0") as lock:
        talker(rig, 8080 if proxy else 443, tls=not proxy)
        if proxy:
            proxy(rig)
        sender = held(Http2Connection())
        assert sender.post("/pay?query=0") == 200
        lock.hang(0)
        for _ in range(3):
            sender.start("/pay?query=0")
        wait_for(lambda: lock.waiting() == 3, "the handlers")
        report = overdue(rig)
    assert_waits(report, 3 if proxy else 1, "127.0.0.1:5432")
    assert f"{POSTGRES} on 3 connections" in report["problems"][0]["text"]


@long
@pytest.mark.parametrize("app", [gthread, talker])
@pytest.mark.parametrize("listen", [8080, "unix"])
def test_connections_that_are_reused_at_once(rig, held, app, listen):
    listen = rig.dir / "app.sock" if listen == "unix" else listen
    with hangs.row_lock(rig, "query=0") as lock:
        app(rig, listen)
        rig.nginx(KEEP_ALIVE, http=f"upstream app {{ server {stacks.address(listen, 'unix:')};"
                                   " keepalive 4; }")
        sender = held(Connection())
        assert sender.post("/pay?query=0").status == 200
        lock.hang(0)
        for _ in range(20):
            assert sender.post().status == 200
        sender.send(request("/pay?query=0"))
        wait_for(lock.waiting, "the handler")
        assert_waits(overdue(rig), 1, "127.0.0.1:5432")


@pytest.mark.parametrize("app, evidence", [
    pytest.param(lambda rig, port: rig.shop(listen=port), "certain", marks=long),
    *(pytest.param(app, evidence, marks=long) for app, evidence in [
        (stacks.gunicorn_sync, "certain"), (gthread, "certain"),
        (stacks.tomcat, "certain"), (stacks.java, "certain"), (stacks.go, "possible"),
        (talker, "possible")])])
def test_a_handler_that_sleeps_at_the_edge(rig, held, app, evidence):
    """Go and Node read on while a handler runs, just as they do during an upload."""
    app(rig, 8080)
    [sender] = send(held, FOREVER, 1, port=8080)
    wait_accepted(8080)
    report = overdue(rig, 8080, status=int(evidence == "certain"))
    assert found(report, "peer", "evidence") == [(sender.peer, evidence)]
    if evidence == "possible":
        assert "maybe_unanswered" in codes(report["notes"])
        assert "No problem found" not in rig.hooklag("doctor", "--port", 8080).stdout


@long
def test_a_sender_that_has_given_up_was_not_uploading(rig, held):
    stacks.go(rig, 8080)
    [sender] = send(held, FOREVER, 1, port=8080)
    sender.close()
    assert found(overdue(rig, 8080), "evidence", "sender_left") == [("certain", True)]


@long
def test_a_handler_that_computes_behind_a_unix_socket(rig, held):
    front(rig, stacks.php_fpm, "unix")
    send(held, "burn=15000", 1)
    [request] = overdue(rig, status=0)["unanswered"]
    assert request["evidence"] == "possible" and request["age_ms"] >= 2000


@long
def test_work_that_hangs_after_the_answer_is_only_a_note(rig, held):
    with hangs.row_lock(rig, "query=0") as lock:
        talker(rig, 8080)
        lock.hang(0)
        assert held(Connection(8080)).post("/pay?after=0").status == 200
        wait_for(lock.waiting, "the query")
        report = overdue(rig, 8080, status=0)
    assert report["unanswered"] == [] and codes(report["notes"]) == ["query_unanswered"]


@long
def test_a_subscriber_and_a_poll_are_not_blamed(rig, held):
    callers.redis(rig)
    callers.node(rig, "subscribe", "poll:30000")
    rig.nginx()
    send(held, FOREVER, 1)
    assert_waits(overdue(rig), 1, None)


@long
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
@pytest.mark.parametrize("app", [stacks.gunicorn_sync, gthread, stacks.puma, stacks.go])
def test_a_handshake_with_no_request(rig, held, app, version):
    app(rig, 443, tls=True)
    held(Connection(tls=False)).handshake(pause_s=0.05, context=tls_context(version))
    assert_quiet(overdue(rig, status=0))


@long
@pytest.mark.parametrize("serving, process", [
    (apache.MOD_PHP, "apache2"), (apache.proxy_fcgi("127.0.0.1:9001"), "php-fpm8.2")])
def test_apache_counts_each_request_once(rig, held, serving, process):
    rig.shop(listen=9000)
    stacks.php_fpm(rig, 9001)
    apache.start(rig, apache.MOD_PHP, *[serving] * (serving is not apache.MOD_PHP), workers=4)
    send(held, SLOW_CALL, 2)
    wait_accepted(9000, 2)
    assert found(overdue(rig), "process", "downstream_peer") == [(process, "127.0.0.1:9000")] * 2


@long
def test_an_app_in_a_container(rig, held):
    container = Container(rig)
    [pid] = rig.shop(listen="0.0.0.0:8080", prefix=container.prefix).children()
    rig.nginx(f"proxy_pass http://{container.ip}:8080;")
    send(held, FOREVER, 2)
    for report in overdue(rig), doctor(rig, "--pid", pid, status=1):
        assert found(report, "process", "evidence") == [("shop", "certain")] * 2


@long
def test_an_app_on_another_host(rig, held):
    far_host.start(rig, 10)
    rig.nginx(f"proxy_pass http://{far_host.ADDRESS};")
    send(held, "", 1)
    report = overdue(rig)
    assert_waits(report, 1, far_host.ADDRESS)
    assert f"nginx has passed 1 request to {far_host.ADDRESS}" in report["problems"][0]["text"]


@long
def test_keep_alive_probes_do_not_hide_the_database(rig, held):
    """They wipe out the late acknowledgement that shows who spoke last within one tick."""
    with hangs.row_lock(rig, "query=0") as lock:
        talker(rig, 8080, PROBES=1)
        for sender in send(held, "query=0&sleep=100", 6, port=8080):
            assert sender.response().status == 200
        lock.hang(3, port=8080)
        assert_waits(overdue(rig, 8080), 3, "127.0.0.1:5432")


def php_app(rig, source):
    """PHP-FPM runs this, behind nginx with TLS and a unix socket."""
    path = rig.dir / "app.sock"
    stacks.php_fpm(rig, path)
    rig.nginx(f"include /etc/nginx/fastcgi_params; fastcgi_pass unix:{path};"
              f"fastcgi_param SCRIPT_FILENAME {rig.write('app.php', '<?php ' + source)};")


@long
def test_a_lock_on_a_file(rig, held):
    session = rig.write("session", "")
    fcntl.flock(held(session.open()), fcntl.LOCK_EX)
    php_app(rig, f"flock(fopen('{session}', 'r'), LOCK_EX);")
    send(held, "", 2)
    report = overdue(rig)
    assert found(report, "file_lock", "downstream_peer") == [(True, None)] * 2
    assert "lslocks" in report["problems"][0]["text"]


@long
def test_a_database_on_a_unix_socket(rig, held):
    path = rig.dir / "mysqld.sock"
    rig.shop(listen=path)
    php_app(rig, rf"""$db = stream_socket_client('unix://{path}');
        fwrite($db, "GET /?{FOREVER} HTTP/1.1\r\nHost: db\r\n\r\n"); fgets($db);""")
    send(held, "", 2)
    report = overdue(rig)
    assert_waits(report, 2, f"unix:{path}")
    assert found(report, "downstream_service", "downstream_process") == [("mysql", "shop")] * 2


@long
def test_a_connection_that_is_not_made(rig, held):
    add_rule(rig, "filter", "input", "tcp dport 5432 drop")
    php_app(rig, "stream_socket_client('tcp://127.0.0.1:5432');")
    send(held, "", 1)
    assert_waits(overdue(rig), 1, "127.0.0.1:5432")


@long
def test_a_client_of_another_port_is_not_taken_for_a_peer(rig, held):
    rig.spawn(rig.files.private("/usr/bin/node"), "-e", """
        const { createServer } = require('http');
        createServer({ keepAliveTimeout: 60000 }, (_, answer) => setTimeout(() => answer.end(), 30))
          .listen(9100, () => createServer(() => {}).listen(8080));""").wait_listening(8080)
    scraper = held(Connection(9100))
    send(held, "", 1, port=8080)
    assert scraper.post().status == 200
    assert found(overdue(rig, 8080, status=0), "downstream_peer") == [(None,)]


@long
def test_an_api_that_has_sent_only_its_session_tickets(rig, held):
    stacks.gunicorn_sync(rig, 9443, tls=True)
    php_app(rig, f"""file_get_contents('https://127.0.0.1:9443/?{FOREVER}', false,
        stream_context_create(['ssl' => [
            'verify_peer' => false, 'verify_peer_name' => false]]));""")
    send(held, "", 2)
    wait_accepted(9443, 2)
    assert_waits(overdue(rig), 2, "127.0.0.1:9443")


@long
def test_a_call_of_a_go_server_that_ends_tls_is_a_note(rig, held):
    """The request cannot be told from the end of a handshake, nor the call from a log's line."""
    rig.shop(listen=9000)
    stacks.go(rig, 443, tls=True)
    send(held, SLOW_CALL, 2)
    wait_accepted(9000, 2)
    assert found(overdue(rig, status=0), "evidence", "downstream_peer") == [
        ("possible", "127.0.0.1:9000")] * 2


@long
def test_the_replica_that_hangs_is_named(rig, held, node):
    pods = [node.pod(f"pay-{node.port}-{number}") for number in range(2)]
    for pod in pods:
        rig.shop(listen=f"0.0.0.0:{node.port}", prefix=pod.prefix)
        assert held(Connection(node.port, pod.ip)).post().status == 200
    send(held, FOREVER, 2, port=node.port, host=pods[1].ip)
    time.sleep(OVERDUE_S)
    flags = ("--container", f"shop/pay-{node.port}-*", "--port", node.port)
    report = doctor(rig, *flags, prefix=node.prefix, status=1)
    assert found(report, "pod", "evidence") == [(pods[1].fields["pod"], "certain")] * 2
    tracer = node.trace(*flags)
    tracer.wait_until(lambda: "2 requests from before the trace" in tracer.stderr, "the notice")


@long
def test_a_unix_socket_that_leads_into_a_container(rig, held):
    path = rig.dir / "app.sock"
    rig.shop(listen=path, prefix=Container(rig).prefix)
    rig.nginx(f"proxy_pass http://unix:{path};", listen=80)
    send(held, FOREVER, 2, port=80)
    assert found(overdue(rig, 80), "process", "evidence") == [("shop", "inferred")] * 2
    tracer = rig.trace("--port", 80)
    tracer.wait_until(lambda: "2 requests from before the trace" in tracer.stderr, "the notice")
