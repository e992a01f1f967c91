"""What a queued request says of the app's workers: held_by and idle_workers."""
import contextlib
import time

import pytest
from harness import DELAY_MS, DELAY_S, HOLD_MS, Connection, assert_fields, post, request, stacks
from harness.container import Container

AFTER_ANSWER = """<?php
usleep(1000 * ($_GET['sleep'] ?? 0));
echo 'success';
fastcgi_finish_request();
usleep(1000 * ($_GET['after'] ?? 0));
"""


def kept_php(rig, listen, workers):
    stacks.php_fpm(rig, listen, workers)
    rig.nginx("include /etc/nginx/fastcgi_params; fastcgi_pass app; fastcgi_keep_conn on;"
              f"fastcgi_param SCRIPT_FILENAME {rig.write('after.php', AFTER_ANSWER)};",
              http=f"upstream app {{ server {stacks.address(listen, 'unix:')}; keepalive 16; }}")


def at_once(rig, target, count):
    for each in [rig.background(post, target) for _ in range(count)]:
        each.result()


def queued(tracer, path="/pay"):
    record = tracer.one(path)
    assert sum(record["ms"][name] or 0 for name in ("app_wait", "app_backlog")) > DELAY_MS / 2
    return record


@contextlib.contextmanager
def meanwhile(target, **where):
    with Connection(**where) as other:
        other.send(request(target))
        time.sleep(DELAY_S / 3)
        yield
        other.response()


@pytest.mark.parametrize("unix, used, method", [(False, 0, "POST"), (True, 5, "GET")])
def test_workers_idle_while_one_works_on_after_its_answer(rig, unix, used, method):
    kept_php(rig, rig.dir / "php.sock" if unix else 9000, 12)
    tracer = rig.trace("--port", 443)
    at_once(rig, f"/warm?sleep={DELAY_MS // 2}", used)
    post(f"/before?after={HOLD_MS}", "", method=method)
    post("/pay")
    record = queued(tracer)
    assert record["hops"][1]["reused"] is True
    assert_fields(record, idle_workers=11, held_by=None)
    assert_fields(tracer.one("/before"), idle_workers=None, held_by=None)


def test_no_worker_is_idle_when_all_work_on(rig):
    kept_php(rig, 9000, 3)
    tracer = rig.trace("--port", 443)
    at_once(rig, f"/before?sleep={DELAY_MS // 2}&after={HOLD_MS}", 3)
    post("/pay")
    assert_fields(queued(tracer), idle_workers=0, held_by=None)


@pytest.mark.long
def test_full_pool_of_threads(rig):
    rig.shop("--pool", threads=2)
    tracer = rig.trace("--port", 8080)
    with Connection(8080) as kept:
        kept.post()
        with (meanwhile(f"/export?sleep={3 * DELAY_MS}", port=8080),
              meanwhile(f"/export?sleep={2 * DELAY_MS}", port=8080)):
            kept.post("/pay")
    assert_fields(queued(tracer), idle_workers=0, held_by="/export")


@pytest.mark.long
def test_event_loop_is_held_by_what_blocks_it(rig):
    stacks.node(rig, 8080)
    tracer = rig.trace("--port", 8080)
    with Connection(8080) as kept:
        kept.post()
        with (meanwhile(f"/overlaps?sleep={4 * DELAY_MS}", port=8080),
              meanwhile(f"/blocks?block={2 * DELAY_MS}", port=8080)):
            kept.post("/pay?sleep=50")
    assert_fields(queued(tracer), idle_workers=None, held_by="/blocks")


@pytest.mark.parametrize("start", [
    pytest.param(lambda rig: rig.shop(threads=1), id="one-worker"),
    pytest.param(lambda rig: stacks.node(rig, 8080), id="node", marks=pytest.mark.long),
    pytest.param(lambda rig: stacks.go(rig, 8080), id="go", marks=pytest.mark.long)])
def test_stopped_app_is_held_by_no_request(rig, start):
    app = start(rig)
    tracer = rig.trace("--port", 8080)
    with meanwhile(f"/overlaps?sleep={DELAY_MS}", port=8080), app.paused():
        paid = rig.background(post, "/pay", port=8080)
        time.sleep(2 * DELAY_S)
    paid.result()
    assert_fields(queued(tracer), idle_workers=None, held_by=None)


@pytest.mark.long
def test_another_listener_on_the_same_port_holds_nothing(rig):
    ours, theirs = Container(rig, 0), Container(rig, 1)
    for container, threads in (ours, 1), (theirs, 3):
        rig.shop(listen="0.0.0.0:8080", threads=threads, prefix=container.prefix)
    rig.nginx(f"proxy_pass http://{ours.ip}:8080;",
              server=f"location /theirs {{ proxy_pass http://{theirs.ip}:8080; }}")
    tracer = rig.trace("--port", 443)
    others = rig.background(at_once, rig, f"/theirs?sleep={3 * DELAY_MS}", 3)
    with meanwhile(f"/ours?sleep={2 * DELAY_MS}"):
        post("/pay")
    others.result()
    assert_fields(queued(tracer), idle_workers=None, held_by="/ours")


def test_identical_requests_are_named_as_the_holder(rig):
    stacks.gunicorn_sync(rig, 8080, 4)
    proxy = stacks.haproxy(rig, "127.0.0.1:8080")
    at_once(rig, f"/warm?sleep={DELAY_MS // 2}", 4)
    tracer = rig.trace("--port", 443)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(Connection()) for _ in range(4)]
        with proxy.paused():
            for connection in connections:
                connection.send(request(f"/export?sleep={HOLD_MS}", "", method="GET"))
        time.sleep(DELAY_S / 3)
        post("/pay")
    assert queued(tracer)["held_by"] == "/export"
