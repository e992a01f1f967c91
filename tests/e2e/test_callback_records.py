"""What a callback's record holds, which requests get one, and when."""
import json
import os
import re
import select
import signal
import subprocess
import time

import pytest
from harness import (DELAY_MS, Connection, assert_delay, assert_fields, assert_joined,
                     post, seconds)

SECRETS = {"query": "qu3ry-s3cret", "header": "h3ader-s3cret", "body": "b0dy-s3cret",
           "answer": "answ3r-s3cret"}


@pytest.mark.vm
def test_every_field_of_a_healthy_callback(rig):
    shop, nginx = rig.shop(), rig.nginx()
    tracer = rig.trace("--port", 443, "--entry", shop.entry, "--host", "pay-1")
    before = time.time()
    with Connection() as connection:
        connection.post("/pay/notify?status=201")
    after = time.time()
    [record] = tracer.finish(1)

    assert_joined(record, 201, host="pay-1", peer=connection.peer, protocol="HTTP/1.1",
                  method="POST", path="/pay/notify", entry="usdt", handled_by="response",
                  provider=None, event_id=None, visible_at=None, paid_at=None, sent_at=None)
    assert [name for name, ms in record["ms"].items() if ms is None] == [
        "failover", "remote", "download"]
    times = [record[name] for name in ("arrived_at", "first_byte_at", "edge_at", "received_at",
                                       "handled_at", "replied_at")]
    assert all(re.fullmatch(r"[\d-]{10}T[\d:]{8}\.\d{6}(Z|[+-]\d\d:\d\d)", at) for at in times)
    times = [before - 0.001, *map(seconds, times), after + 0.001]
    assert times == sorted(times), record
    assert times[1] < seconds(record["tls_at"]) <= seconds(record["edge_at"]), record
    assert record["total_ms"] == pytest.approx(1000 * (times[-2] - times[1]), abs=0.02)

    proxy, app = record["hops"]
    assert_fields(proxy, role="proxy", name="nginx", pid=nginx.children()[0], result="answered",
                  read_at=record["edge_at"], replied_at=record["replied_at"])
    assert_fields(app, role="app", name="shop", pid=shop.served()[0]["pid"], result="answered",
                  address="127.0.0.1:8080", replied_at=record["handled_at"])
    assert proxy["accepted_at"] < proxy["read_at"] < app["accepted_at"] < app["read_at"]
    assert_fields(tracer.summary, ambiguous=0, lost_events=0)
    assert tracer.records("clock")


@pytest.mark.parametrize("entry, segment", [
    pytest.param("uprobe", "dispatch", marks=pytest.mark.vm), ("read", "handler")])
def test_entry_without_usdt(rig, entry, segment):
    shop = rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443, *["--entry", shop.symbol] * (entry == "uprobe"))
    post(f"/callback?before={DELAY_MS}")
    [record] = tracer.finish(1)
    assert_joined(record, entry=entry)
    assert_delay(record, segment)
    if entry == "read":
        assert record["ms"]["dispatch"] is None
        assert record["received_at"] == record["hops"][-1]["read_at"]


def test_path_is_the_senders_and_selects_what_is_reported(rig):
    tracer = rig.trace_shop("--path", "/hooks/",
                            location="proxy_pass http://127.0.0.1:8080/internal/;")
    for path in "/health", "/hooks/stripe", "/internal/hooks/", "/hooks", "/hooks/last":
        post(path)
    tracer.one("/hooks/last")
    records = tracer.finish()
    assert [record["path"] for record in records] == ["/hooks/stripe", "/hooks/last"]
    assert_joined(records[0])


@pytest.mark.vm
def test_other_ports_are_not_seen(rig):
    rig.shop(listen=8081)
    tracer = rig.trace_shop(listen=["443 ssl", "8443 ssl", 80])
    for port in 8443, 80, 8080, 8081:
        assert post(f"/other/{port}", port=port).status == 200
    post()
    tracer.one("/callback")
    assert len(tracer.finish()) == 1
    assert "/other" not in tracer.stdout + tracer.stderr


def test_two_ports_with_and_without_tls(rig):
    tracer = rig.trace_shop("--port", 80, listen=["443 ssl", 80])
    post("/tls")
    post(f"/plain?sleep={DELAY_MS}", port=80)
    assert tracer.one("/tls")["tls_at"] is not None
    plain = tracer.one("/plain")
    assert_joined(plain, tls_at=None)
    assert_delay(plain, "handler")
    assert plain["ms"]["tls"] is None


@pytest.mark.parametrize("as_json", [True, False])
def test_no_payload_reaches_any_output(rig, as_json):
    rig.shop()
    rig.nginx(server="location /denied { return 403; }")
    tracer = rig.trace("--port", 443, "--db", rig.dir / "events.db", as_json=as_json)
    query = f"?token={SECRETS['query']}&body={SECRETS['answer']}"
    headers = dict.fromkeys(["Authorization", "Cookie", "User-Agent"], SECRETS["header"])
    for target in "/denied", "https://localhost/absolute", "/bad path", "/last":
        post(target + query, json.dumps({"card": SECRETS["body"]}), headers)
    tracer.wait_until(lambda: "/last" in tracer.stdout, "the last row")
    assert tracer.stop(signal.SIGINT) == 0
    outputs = [tracer.stdout_path, tracer.stderr_path, *rig.dir.glob("events.db*")]
    written = b"".join(path.read_bytes() for path in outputs)
    assert b"/absolute" in written and len(outputs) > 2
    assert [name for name, secret in SECRETS.items() if secret.encode() in written] == []


def test_record_reaches_a_pipe_within_a_second(rig):
    rig.shop()
    tracer = rig.trace("--port", 8080, stdout=subprocess.PIPE)
    with Connection(8080) as connection, tracer.popen.stdout as pipe:
        connection.post()
        deadline, text = time.monotonic() + 1, b""
        while b"/callback" not in text:
            assert select.select([pipe], [], [], max(0, deadline - time.monotonic()))[0], text
            text += os.read(pipe.fileno(), 65536)


def test_table_and_summary(rig):
    shop = rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443, "--entry", shop.entry, as_json=False)
    post("/" + "long" * 100)
    post(f"/handler?sleep={DELAY_MS}")
    post(f"/dispatch?before={DELAY_MS}")
    tracer.wait_until(lambda: "/dispatch" in tracer.stdout, "the last row")
    assert tracer.stop(signal.SIGTERM) == 0
    lines = tracer.stdout.splitlines()
    assert max(map(len, lines)) <= 100 and "\x1b" not in tracer.stdout
    [last_row] = [index for index, line in enumerate(lines) if "/dispatch" in line][:1]
    for segment in "handler", "dispatch":
        [(marked_ms, named)] = re.findall(rf"(\d+)ms\* +(\w+) +/{segment}", tracer.stdout)
        assert named == segment and int(marked_ms) >= DELAY_MS
    summary = "\n".join(lines[last_row + 1:])
    for word in "p50", "p99", "max", "handler", "dispatch", "ambiguous", "lost":
        assert word in summary, summary
