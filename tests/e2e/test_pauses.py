"""An app that stands still: paused_ms and paused_by."""
import contextlib
import os
import re
import signal
import time

import pytest
from harness import (DELAY_MS, DELAY_S, Connection, assert_fields, current, post, request, stacks,
                     wait_for)
from harness.cgroup import FREEZERS, freezable
from harness.process import is_stopped, state_of

APP_SEGMENTS = "app_backlog", "app_wait", "dispatch", "handler"
DIRECT = {"port": 8080, "tls": False}
long = pytest.mark.long


def app_ms(record):
    return sum(record["ms"][name] or 0 for name in APP_SEGMENTS)


def assert_paused(record, by, least_ms=DELAY_MS / 2):
    assert_fields(record, paused_by=by, held_by=None, throttled_ms=None)
    assert least_ms <= record["paused_ms"] <= app_ms(record) + 0.01, record


def assert_not_paused(record):
    assert_fields(record, paused_ms=None, paused_by=None)


def send_during(pause, **where):
    with contextlib.ExitStack() as stack:
        with pause:
            sender = stack.enter_context(Connection(**where))
            sender.send(request("/pay"))
            time.sleep(DELAY_S)
        assert sender.response().status == 200


@contextlib.contextmanager
def debugged(rig, process):
    debugger = rig.spawn("gdb", "-nx", "-batch", "-readnever", "-p", process.pid, "-ex",
                         "shell echo held; while [ ! -e free ]; do sleep 0.02; done")
    debugger.wait_until(lambda: "held" in debugger.stdout, "gdb to attach")
    yield
    rig.write("free", "")


@long
def test_a_stopped_app_on_the_port(rig):
    shop = rig.shop(workers=2)
    tracer = rig.trace("--port", 8080)
    send_during(shop.paused(), **DIRECT)
    post(f"/later?sleep={DELAY_MS}", **DIRECT)
    assert_paused(tracer.one("/pay"), "signal")
    assert_not_paused(tracer.one("/later"))


@long
@pytest.mark.parametrize("version", FREEZERS)
@pytest.mark.parametrize("app", [stacks.php_fpm, stacks.go, stacks.java])
def test_a_frozen_app_behind_a_proxy(rig, app, version):
    with freezable(app(rig, 8080), version) as frozen:
        stacks.nginx_for(rig, app, 8080)
        tracer = rig.trace("--port", 443)
        send_during(frozen())
        post(f"/later?sleep={DELAY_MS}")
        assert_paused(tracer.one("/pay"), "freezer")
        assert_not_paused(tracer.one("/later"))


@pytest.mark.parametrize("version", FREEZERS)
def test_a_handler_that_is_frozen_in_its_sleep(rig, version):
    php = stacks.php_fpm(rig, 8080, 2)
    stacks.nginx_for(rig, stacks.php_fpm, 8080)
    tracer = rig.trace("--port", 443)
    with freezable(php, version) as frozen:
        answer = rig.background(post, f"/pay?sleep={2 * DELAY_MS}")
        php.wait_until(lambda: "handling" in (rig.dir / "php-fpm.log").read_text() + php.stderr,
                       "the handler to start")
        with frozen():
            time.sleep(2 * DELAY_S)
        answer.result()
        assert_paused(tracer.one("/pay"), "freezer", DELAY_MS)


@pytest.mark.parametrize("way, before_trace", [
    ("unix", True), *(pytest.param(*each, marks=long) for each in [
        ("unix", False), ("port", True), ("port", False), ("tcp", True), ("tcp", False)])])
def test_a_callback_that_a_stopped_pool_never_reads(rig, way, before_trace):
    listen = rig.dir / "shop.sock" if way == "unix" else 8080
    shop = rig.shop(listen=listen, workers=3)
    where = DIRECT if way == "port" else {"port": 443}
    if way != "port":
        stacks.nginx_for(rig, None, listen)
    with contextlib.ExitStack() as stack:
        if before_trace:
            stack.enter_context(shop.paused())
        tracer = rig.trace("--port", where["port"])
        if not before_trace:
            stack.enter_context(shop.paused())
        stack.enter_context(Connection(**where)).send(request("/pay"))
        time.sleep(2 * DELAY_S)
        [record] = tracer.finish(0)
    assert record["outcome"] == "unfinished"
    assert_paused(record, "signal", 0.9 * app_ms(record))
    assert app_ms(record) > DELAY_MS


@long
def test_one_stopped_worker_of_a_busy_pool_is_no_pause(rig):
    php = stacks.php_fpm(rig, 8080, 2)
    stacks.nginx_for(rig, stacks.php_fpm, 8080)
    tracer = rig.trace("--port", 443)
    worker, _ = wait_for(lambda: len(php.children()) == 2 and php.children(), "two workers")
    os.kill(worker, signal.SIGSTOP)
    wait_for(lambda: is_stopped(worker), "the worker to stop")
    with Connection() as first, Connection() as second:
        first.send(request("/export?sleep=60000"))
        time.sleep(DELAY_S / 3)
        second.send(request("/pay"))
        time.sleep(DELAY_S)
        records = tracer.finish(0)
    assert len(records) == 2 and state_of(worker) == "T"
    for record in records:
        assert_not_paused(record)


@pytest.mark.guest
def test_each_stop_on_other_kernels(rig):
    shop = rig.shop(workers=2)
    with freezable(shop, "v1") as v1, freezable(shop, "v2") as v2:
        with v1():
            tracer = rig.trace("--port", 8080)
            first = Connection(**DIRECT)
            first.send(request("/first"))
            time.sleep(DELAY_S)
        with first:
            first.response()
        for pause in v1, v2, shop.paused:
            send_during(pause(), **DIRECT)
        post(f"/later?sleep={DELAY_MS}", **DIRECT)
        *paused, later = tracer.finish(5)
    for record, by in zip(paused, ["freezer", "freezer", "freezer", "signal"], strict=True):
        assert_paused(record, by)
    assert_not_paused(later)


@long
def test_an_app_that_a_debugger_holds(rig):
    go = stacks.go(rig, 8080)
    tracer = rig.trace("--port", 8080)
    send_during(debugged(rig, go), **DIRECT)
    post(f"/later?sleep={DELAY_MS}", **DIRECT)
    assert_paused(tracer.one("/pay"), "signal")
    assert_not_paused(tracer.one("/later"))


def collections_ms(tomcat):
    return [int(ms) for ms in re.findall(r"collected in (\d+) ms", tomcat.stderr)]


@pytest.mark.parametrize("server, collector", [
    (stacks.tomcat, "G1"),
    *(pytest.param(*each, marks=long) for each in [
        (stacks.tomcat, "Serial"), (stacks.tomcat, "Parallel"), (current.tomcat_current, "G1"),
        (current.tomcat_virtual, "Parallel")])])
def test_a_full_collection(rig, server, collector):
    tomcat = server(rig, 8080, 200, collector=collector, flags=["-Xms1g", "-Xmx1g"])
    post(f"/fill?collect={DELAY_MS}", **DIRECT)
    tracer = rig.trace("--port", 8080)
    collecting = rig.background(post, "/collect?collect=1", **DIRECT)
    while not collecting.done():
        post("/pay", **DIRECT)
        time.sleep(0.02)
    took_ms = collections_ms(tomcat)[-1]
    post(f"/later?sleep={DELAY_MS}", **DIRECT)
    later = tracer.one("/later")
    slowest = max((each for each in tracer.finish(0) if each["path"] == "/pay"), key=app_ms)
    assert_paused(tracer.one("/collect"), "runtime", 0.7 * took_ms)
    assert_paused(slowest, "runtime", 0.5 * took_ms)
    assert (later["paused_ms"] or 0) < DELAY_MS / 4


@long
@pytest.mark.parametrize("collector, flags", [("G1", ["-XX:+ExplicitGCInvokesConcurrent"]),
                                              ("Z", []), ("Shenandoah", [])])
def test_a_concurrent_collection_is_no_pause(rig, collector, flags):
    tomcat = stacks.tomcat(rig, 8080, collector=collector, flags=["-Xms1g", "-Xmx1g", *flags])
    post(f"/fill?collect={DELAY_MS}", **DIRECT)
    post("/settle?collect=1", **DIRECT)
    tracer = rig.trace("--port", 8080)
    post("/collect?collect=1", **DIRECT)
    assert (tracer.one("/collect")["paused_ms"] or 0) < collections_ms(tomcat)[-1] / 4
