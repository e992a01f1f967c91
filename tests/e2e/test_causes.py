"""Every cause, produced with real servers, is the verdict of `trace` and of `diagnose`."""
import contextlib
import itertools
import json
import os
import signal
import socket
import ssl
import time
from datetime import datetime, timezone

import psycopg2
import pytest

from harness import DELAY_MS, DELAY_S, RECEIVERS, Connection, post, request, wait_for
from harness.cgroup import A_TENTH_OF_A_CORE, FIRST_CLAIM, in_cgroup
from harness.stacks import postgresql

COUNT = 4
UPSTREAM = "proxy_pass http://127.0.0.1:8080;"
serials = itertools.count()


def event(event_id=None, sent_ago_s=0, paid_before_s=0):
    """A body of the `generic` profile."""
    def ago(seconds):
        return datetime.fromtimestamp(time.time() - seconds, timezone.utc).isoformat()
    return json.dumps({"event_id": event_id or f"evt_{next(serials)}",
                       "paid_time": ago(sent_ago_s + paid_before_s),
                       "notify_time": ago(sent_ago_s)})


def pay(orders="", path="/pay", **named):
    return post(f"{path}?{orders}", event(), **named).status


def together(rig, send, count=COUNT):
    return [each.result() for each in [rig.background(send) for _ in range(count)]]


def serve(rig, *flags, **nginx):
    shop = rig.shop()
    rig.nginx(**nginx)
    return shop, rig.trace("--port", 443, *flags)


def diagnose(rig, *tracers):
    done = rig.hooklag("diagnose", "--json", *(tracer.stdout_path for tracer in tracers))
    result = json.loads(done.stdout)
    assert done.returncode == (result["verdict"] != "healthy")
    return result


def expect(rig, tracer, cause, words="", count=COUNT):
    """Ends the trace after `count` callbacks, checks its verdict, and returns the callbacks."""
    records = tracer.finish(count)
    result = diagnose(rig, tracer)
    assert result["verdict"] == tracer.summary["verdict"] == cause, result
    assert words in result["findings"][0]["evidence"], result
    return records


def assert_split(records, part, at_least_ms=0.6 * DELAY_MS):
    for record in records:
        parts = record["handler_ms"]
        assert max(parts, key=parts.get) == part and parts[part] >= at_least_ms, record
        assert min(parts.values()) >= 0
        assert sum(parts.values()) == pytest.approx(record["ms"]["handler"], abs=0.01)


def test_healthy_when_light(rig):
    _, tracer = serve(rig)
    for _ in range(12):
        assert pay("sleep=10") == 200
        Connection(tls=False).close()  # as a load balancer checks a port
    expect(rig, tracer, "healthy", count=12)


@pytest.mark.alone
def test_healthy_when_heavy(rig):
    def sender():
        with Connection() as connection:
            for _ in range(250):
                assert connection.post("/pay", event()).status == 200

    _, tracer = serve(rig)
    together(rig, sender, 16)
    expect(rig, tracer, "healthy", "4000 callbacks", count=4000)


def test_no_traffic(rig):
    _, tracer = serve(rig)
    expect(rig, tracer, "no_traffic", count=0)


def test_cannot_see(rig):
    """GnuTLS is a library that hooklag has no probes for, so no path can be told."""
    rig.spawn("gnutls-serv", "--http", "--port", 443, "--x509certfile", rig.files.cert,
              "--x509keyfile", rig.files.key).wait_listening(443)
    tracer = rig.trace("--port", 443, "--path", "/")
    assert post("/", "", method="GET").status == 200
    expect(rig, tracer, "cannot_see", count=0)


@pytest.mark.parametrize("cause, words, body", [
    ("provider_late", "generic", {"paid_before_s": 40}),
    ("duplicates", "3 of 4", {"event_id": "evt_same"}),
    ("clock_drift", "behind", {"sent_ago_s": -10}),
    ("zone_mismatch", "8 hours", {"sent_ago_s": -8 * 3600}),
])
def test_what_the_payload_shows(rig, cause, words, body):
    _, tracer = serve(rig)
    for _ in range(COUNT):
        assert post("/pay", event(**body)).status == 200
    expect(rig, tracer, cause, words)


def test_firewall_drop(rig):
    def knock():
        with pytest.raises(TimeoutError):
            socket.create_connection(("127.0.0.1", 443), 0.3, ("127.0.0.9", 0))

    _, tracer = serve(rig)
    rig.run("nft", "add table ip edge;"
            "add chain ip edge gate { type filter hook input priority 0; };"
            "add rule ip edge gate ip saddr 127.0.0.9 tcp dport 443 drop")
    together(rig, knock)
    assert pay() == 200
    expect(rig, tracer, "firewall_drop", "127.0.0.9", count=1)


def test_edge_rejects_and_the_retry_is_not_blamed_on_the_provider(rig):
    _, tracer = serve(rig, location=f"if ($arg_waf) {{ return 403; }} {UPSTREAM}")
    for number in range(COUNT):
        assert post("/pay?waf=1", event(f"evt{number}")).status == 403
        assert post("/pay", event(f"evt{number}", paid_before_s=240)).status == 200
    expect(rig, tracer, "edge_rejects", "403 on /pay", count=2 * COUNT)
    assert len(diagnose(rig, tracer)["findings"]) == 1


def test_tls_failing(rig):
    _, tracer = serve(rig)
    distrustful = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    for _ in range(COUNT):
        with pytest.raises(ssl.SSLError), Connection(tls=False) as connection:
            distrustful.wrap_socket(connection.socket, server_hostname="localhost")
    tracer.wait(kind="connection")
    expect(rig, tracer, "tls_failing", "127.0.0.1", count=0)


def test_tls_slow(rig):
    def send():
        with Connection(tls=False) as connection:
            connection.handshake(pause_s=DELAY_S).post("/pay", event())

    _, tracer = serve(rig)
    together(rig, send)
    expect(rig, tracer, "tls_slow")


def test_sender_slow(rig):
    def send():
        data = request("/pay", event())
        with Connection() as connection:
            connection.send(data[:-10])
            time.sleep(DELAY_S)
            connection.send(data[-10:])
            connection.response()

    _, tracer = serve(rig)
    together(rig, send)
    expect(rig, tracer, "sender_slow", "(upload)")


def test_edge_stalled(rig):
    rig.shop()
    nginx = rig.nginx()
    tracer = rig.trace("--port", 443)
    with nginx.paused():
        answers = rig.background(together, rig, pay)
        time.sleep(DELAY_S)
    answers.result()
    expect(rig, tracer, "edge_stalled", "(edge_backlog)")


def test_proxy_holding(rig):
    _, tracer = serve(rig, http="limit_req_zone $server_port zone=all:64k rate=3r/s;",
                      location=f"limit_req zone=all burst=10; {UPSTREAM}")
    together(rig, pay)
    expect(rig, tracer, "proxy_holding")


def test_upstream_failing_when_hung(rig):
    hung = rig.shop(listen=8081)
    _, tracer = serve(
        rig, http="upstream pool { server 127.0.0.1:8081 max_fails=0; "
                  "server 127.0.0.1:8080 backup; }",
        location=f"proxy_pass http://pool; proxy_read_timeout {DELAY_MS}ms; "
                 "proxy_next_upstream timeout non_idempotent;")
    with hung.paused():
        assert together(rig, pay) == [200] * COUNT
        expect(rig, tracer, "upstream_failing", "127.0.0.1:8081")


def test_upstream_failing_when_dead(rig):
    _, tracer = serve(rig, location="proxy_pass http://127.0.0.1:8081;")
    assert together(rig, pay) == [502] * COUNT
    expect(rig, tracer, "upstream_failing", "127.0.0.1:8081")


def test_remote_slow(rig):
    rig.nginx(listen="8443 ssl")
    _, tracer = serve(rig, location="proxy_pass https://127.0.0.1:8443;")
    together(rig, lambda: pay(f"sleep={DELAY_MS}"))
    expect(rig, tracer, "remote_slow", "127.0.0.1:8443")


@pytest.mark.parametrize("flags", [(), ("--pool",)], ids=["backlog", "wait"])
def test_app_queue_names_a_holder_that_is_no_callback(rig, flags):
    rig.shop(*flags, threads=1)
    rig.nginx()
    tracer = rig.trace("--port", 443, "--path", "/pay")
    with Connection() as export:
        export.send(request(f"/export?sleep={2 * DELAY_MS}"))
        time.sleep(DELAY_S / 3)
        together(rig, pay)
        export.response()
    expect(rig, tracer, "app_queue", "held by /export")


def test_app_paused_when_its_backlog_overflows(rig):
    shop = rig.shop("--backlog", 1, threads=1)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    with shop.paused():
        answers = rig.background(together, rig, pay, 6)
        time.sleep(DELAY_S)
    answers.result()
    expect(rig, tracer, "app_paused", "(connect)", count=6)


@pytest.mark.long
def test_app_queue_when_a_busy_app_overflows_its_backlog(rig):
    rig.shop("--backlog", 1, threads=1)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    export = rig.background(post, f"/export?sleep={2 * DELAY_MS}")
    time.sleep(DELAY_S)
    together(rig, pay, 6)
    export.result()
    expect(rig, tracer, "app_queue", "(connect)", count=7)


def test_handler_cpu(rig):
    shop, tracer = serve(rig)
    # With an ordinary weight, a busy machine would starve it, and that would be the verdict.
    with in_cgroup(shop, *FIRST_CLAIM):
        pay("burn=400")
        [record] = expect(rig, tracer, "handler_cpu", count=1)
    assert_split([record], "cpu", 380)
    assert record["handler_ms"]["cpu"] < 600


def test_handler_starved_by_competition(rig):
    rig.shop(prefix=("taskset", "-c", min(os.sched_getaffinity(0))))
    rig.nginx()
    tracer = rig.trace("--port", 443)
    together(rig, lambda: pay("burn=150"))
    assert_split(expect(rig, tracer, "handler_starved"), "runqueue", 200)


def test_handler_starved_by_a_cpu_quota(rig):
    shop, tracer = serve(rig)
    with in_cgroup(shop, *A_TENTH_OF_A_CORE):
        pay("burn=100")
        assert_split(expect(rig, tracer, "handler_starved", count=1), "runqueue")


def test_handler_blocked(rig):
    _, tracer = serve(rig)
    together(rig, lambda: pay(f"sleep={DELAY_MS}"))
    records = expect(rig, tracer, "handler_blocked", "/pay")
    assert_split(records, "blocked")
    assert {record["downstream_peer"] for record in records} == {None}


def test_a_handler_that_does_everything_is_split_into_each(rig):
    rig.shop(listen=9000)
    _, tracer = serve(rig)
    pay(f"sleep=300&burn=100&call=9000&call_sleep={2 * DELAY_MS}")
    [record] = expect(rig, tracer, "handler_downstream", "port 9000", count=1)
    assert_split([record], "downstream", 1.9 * DELAY_MS)
    assert 290 <= record["handler_ms"]["blocked"] <= 450
    assert 90 <= record["handler_ms"]["cpu"] <= 200
    assert record["downstream_peer"] == "127.0.0.1:9000"


@pytest.fixture
def database(rig):
    with postgresql(rig):
        with contextlib.closing(psycopg2.connect("host=127.0.0.1 user=shop dbname=postgres")) as db:
            yield db


@pytest.mark.long
def test_a_row_lock_in_postgresql(rig, database):
    cursor = database.cursor()
    cursor.execute("CREATE TABLE orders AS SELECT 1 AS id, false AS paid")
    database.commit()
    rig.spawn("gunicorn", "--bind", "127.0.0.1:8080", "--pythonpath", RECEIVERS, "orders:app",
              env={"PYTHONDONTWRITEBYTECODE": 1}).wait_listening(8080)
    rig.nginx()
    assert pay() == 200
    tracer = rig.trace("--port", 443)

    cursor.execute("SELECT * FROM orders FOR UPDATE")
    answer = rig.background(pay)
    wait_for(lambda: cursor.execute("SELECT 1 FROM pg_locks WHERE NOT granted") or cursor.rowcount,
             "the handler to wait for the row")
    time.sleep(DELAY_S)
    database.commit()
    assert answer.result() == 200
    [record] = expect(rig, tracer, "handler_downstream", "(postgres), port 5432", count=1)
    assert_split([record], "downstream")
    assert record["downstream_peer"] == "127.0.0.1:5432"

    # The lock outlasts the proxy's patience, so the handler is still waiting when the record ends.
    rig.nginx(f"proxy_pass http://127.0.0.1:8080; proxy_read_timeout {DELAY_MS}ms;", "8443 ssl")
    tracer = rig.trace("--port", 8443)
    cursor.execute("SELECT * FROM orders FOR UPDATE")
    assert post("/pay", port=8443).status == 504
    [record] = tracer.finish(1)
    assert_split([record], "downstream")
    assert record["downstream_peer"] == "127.0.0.1:5432"


def test_handler_slow_on_an_event_loop_is_not_split(rig):
    rig.spawn("/usr/bin/python3", RECEIVERS / "event_loop.py", 2 * DELAY_MS).wait_listening(8080)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    together(rig, pay)
    for record in expect(rig, tracer, "handler_slow"):
        assert not any((record["handler_ms"] or {}).values()), record


def test_not_acked(rig):
    _, tracer = serve(rig)
    assert together(rig, lambda: pay("status=401")) == [401] * COUNT
    expect(rig, tracer, "not_acked", "401 on /pay")


@pytest.mark.long
@pytest.mark.parametrize("cause, orders", [("async_backlog", "queue=400"),
                                           ("visible_late", "after=1&visible=900")])
def test_work_after_the_answer(rig, cause, orders):
    def send():
        name = f"evt_{next(serials)}"
        return post(f"/pay?id={name}&{orders}", event(name))

    shop = rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443, "--done", f"{shop.done},id=arg0",
                       "--visible", f"{shop.visible},id=arg0", "--db", rig.dir / "callbacks.db")
    together(rig, send)
    tracer.wait_until(lambda: len(tracer.records("mark", name="visible")) + sum(
        record["visible_at"] is not None for record in tracer.records()) == COUNT, "the jobs")
    expect(rig, tracer, cause)
    assert rig.hooklag("diagnose", rig.dir / "callbacks.db").stdout.startswith(f"Verdict: {cause}")


@pytest.mark.long
@pytest.mark.parametrize("cause, orders, lag_s", [
    ("instance_slow", f"sleep={DELAY_MS}", 0), ("clock_drift", "", 12),
    pytest.param("clock_drift", "", -12, marks=pytest.mark.long),
])
def test_the_odd_host_of_three(rig, cause, orders, lag_s):
    """A host whose clock is ahead sees each sender's time as that much older."""
    def send(port, orders, lag_s):
        with Connection(port) as connection:
            connection.post(f"/pay?{orders}", event(sent_ago_s=lag_s))

    tracers = {}
    for port in 8081, 8082, 8083:
        rig.shop(listen=port, threads=8)
        tracers[port] = rig.trace("--port", port, "--host", f"web-{port}")
    for port, tracer in tracers.items():
        together(rig, lambda: send(port, *((orders, lag_s) if port == 8082 else ("", 0))), 8)
        tracer.finish(8)
    worst = diagnose(rig, *tracers.values())["findings"][0]
    assert (worst["cause"], worst["host"]) == (cause, "web-8082"), worst
    assert (worst["offset_ms"] or 0) == pytest.approx(1000 * lag_s, abs=250)


def test_two_faults_at_once_end_the_table(rig):
    rig.shop(threads=8)
    rig.nginx(location=f"if ($arg_waf) {{ return 429; }} {UPSTREAM}")
    tracer = rig.trace("--port", 443, as_json=False)
    together(rig, lambda: [pay("waf=1"), pay(f"sleep={DELAY_MS}")])
    assert tracer.stop(signal.SIGINT) == 0
    shown = tracer.stdout + tracer.stderr
    assert "Verdict: edge_rejects" in shown and "2. handler_blocked" in shown
