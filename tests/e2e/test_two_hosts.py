"""A proxy on one host and its app on another, each with a trace of its own."""
import json
import signal
import time

import pytest

from harness.sender import post
from harness.tracer import assert_delay, assert_fields, check_callback
from harness.wire import WiredHost

SLOW_MS = 700


def notice(event_id, target="/callback"):
    return post(target, body=json.dumps({"event_id": event_id}))


def trace_all(rig, port, **hosts):
    """Starts the traces, and returns a function that ends them and gives their files."""
    tracers = [rig.trace("--port", 443, "--host", "edge"),
               *(rig.trace("--port", port, "--host", name,
                           prefix=["nsenter", f"--net={host.netns}"])
                 for name, host in hosts.items())]

    def finish(count):
        for tracer in tracers:
            tracer.wait(count)
            assert tracer.stop(signal.SIGINT) == 0, tracer.stderr
        return [tracer.stdout_path for tracer in tracers]

    return finish


def output(rig, *arguments):
    return json.loads(rig.hooklag(*arguments, "--json").stdout)


def causes(rig, *files):
    return [each["cause"] for each in output(rig, "diagnose", *files)["findings"]]


def hops_of(attempt):
    return [(hop["name"], hop["on_host"]) for hop in attempt["hops"]]


@pytest.mark.parametrize("keepalive", [False, True])
def test_the_app_hosts_trace_explains_the_proxys_remote(rig, keepalive):
    with WiredHost(rig) as far:
        rig.shop(listen=f"{far.ip}:8080", threads=16, prefix=far.prefix)
        rig.nginx('proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";',
                  http=f"upstream app {{ server {far.ip}:8080; {'keepalive 8;' * keepalive} }}")
        finish = trace_all(rig, 8080, app=far)
        assert notice("twice").status == notice("twice").status == 200
        for _ in range(5):
            assert post("/cart", method="GET", body="").status == 200
            time.sleep(0.05)  # with no id, only their times tell these apart
        for sent in [rig.background(notice, f"evt_{number}", f"/callback?sleep={SLOW_MS}")
                     for number in range(8)]:
            assert sent.result().status == 200
        files = finish(15)

    assert causes(rig, files[0])[0] == "remote_slow"
    found = causes(rig, *files)
    assert found[0] == "handler_blocked" and not {"remote_slow", "instance_slow"} & set(found)
    [attempt] = output(rig, "show", "evt_3", *files)["attempts"]
    check_callback(attempt)
    assert_delay(attempt, "handler", SLOW_MS)
    assert_fields(attempt, host="edge", link="exact", answered_by="app")
    assert hops_of(attempt) == [("nginx", None), ("shop", "app")]
    assert attempt["edge_at"] < attempt["received_at"] < attempt["replied_at"]
    assert [hops_of(each) for each in output(rig, "show", "twice", *files)["attempts"]] == [
        hops_of(attempt)] * 2
    report = output(rig, "report", *files)
    assert (report["groups"][0]["count"], report["other_requests"]) == (10, 5)


def test_a_proxy_that_times_out_on_a_second_proxy_behind_tls(rig):
    with WiredHost(rig) as far:
        rig.shop(prefix=far.prefix)
        rig.nginx(listen="8443 ssl", prefix=far.prefix)
        rig.nginx(f"proxy_pass https://{far.ip}:8443; proxy_read_timeout 1s;")
        finish = trace_all(rig, 8443, app=far)
        assert notice("quick").status == 200
        assert notice("hung", "/callback?sleep=2500").status == 504
        files = finish(2)

    for event_id in ("quick", "hung"):
        [attempt] = output(rig, "show", event_id, *files)["attempts"]
        check_callback(attempt)
        assert hops_of(attempt) == [("nginx", None), ("nginx", "app"), ("shop", "app")]
    assert_delay(attempt, "handler", 1000)
    assert_fields(attempt, status=504, answered_by="edge")


@pytest.mark.long
def test_a_failover_from_one_traced_host_to_another_is_one_attempt(rig):
    with WiredHost(rig) as first, WiredHost(rig, 1) as second:
        hung, _ = (rig.shop(listen=f"{far.ip}:8080", prefix=far.prefix) for far in (first, second))
        rig.nginx("proxy_pass http://app; proxy_read_timeout 1s;"
                  "proxy_next_upstream timeout non_idempotent;",
                  http=f"upstream app {{ server {first.ip}:8080; "
                       f"server {second.ip}:8080 backup; }}")
        finish = trace_all(rig, 8080, first=first, second=second)
        with hung.paused():
            assert notice("evt_1").status == 200
        files = finish(1)

    [attempt] = output(rig, "show", "evt_1", *files)["attempts"]
    check_callback(attempt)
    assert_delay(attempt, "failover", 1000)
    assert [(hop["on_host"], hop["result"]) for hop in attempt["hops"]] == [
        (None, "answered"), ("first", "abandoned"), ("second", "answered")]
    found = causes(rig, *files)
    assert found[0] == "upstream_failing" and "duplicates" not in found
