"""Queues inside an app, which lie in the `handler` segment: held_ms and held_by."""
import contextlib
import functools
import time

import pytest
from harness import DELAY_MS, DELAY_S, Connection, assert_fields, post, queueing, request, stacks

LONG = pytest.mark.long
BLOCK_MS = 2 * DELAY_MS
LOOPS = [pytest.param(queueing.node_loop, id="node"),
         pytest.param(queueing.asyncio_loop, id="asyncio", marks=LONG),
         pytest.param(queueing.uvloop_loop, id="uvloop", marks=LONG)]


def trace_loop(rig, start, port=8080, **named):
    rig.shop(listen=9000, threads=16)
    start(rig, port, **named)
    post("/warm?ask=1&sync=1", port=port)
    return rig.trace("--port", port)


def send(rig, target, port=8080):
    """Returns a future, once the app has had time to read the request."""
    sent = rig.background(post, target, port=port)
    time.sleep(DELAY_S / 4)
    return sent


def assert_held(record, by):
    assert record["held_by"] == by, record
    assert 0.6 * record["ms"]["handler"] < record["held_ms"] <= record["ms"]["handler"], record


def assert_not_held(record):
    assert (record["held_ms"] or 0) < record["ms"]["handler"] / 4, record


def block_while_one_awaits_and_one_arrives(rig, tracer, steps, port=8080):
    """A block has no name if a timer of uvicorn's came in between, so it may take several."""
    for count in range(1, 5):
        sent = [send(rig, target, port)
                for target in [f"/pay?ask={DELAY_MS}", f"/report?{steps}", "/late"]]
        for each in sent:
            each.result()
        pay, report, late = (tracer.wait(count, path=path)[-1]
                             for path in ["/pay", "/report", "/late"])
        assert_not_held(report)
        assert {pay["held_by"], late["held_by"]} <= {None, "/report"}
        if pay["held_by"]:
            break
    assert_held(pay, "/report")
    assert_fields(late, held_by="/report", held_ms=None)


@pytest.mark.parametrize("start", LOOPS)
@pytest.mark.parametrize("steps", [
    "ask=20&block={}&ask=20",
    *(pytest.param(steps, marks=LONG) for steps in [
        "block={}", "burn={}", "sync={}", "block={}&ask=20", "ask=20&block={}", "sleep=10&block={}",
        "sleep=10&block={}&sleep=10"])])
def test_loop_is_held_by_the_request_that_blocks_it(rig, start, steps):
    block_while_one_awaits_and_one_arrives(rig, trace_loop(rig, start), steps.format(BLOCK_MS))


@LONG
@pytest.mark.parametrize("start", [queueing.node_loop, queueing.asyncio_loop])
def test_loop_that_ends_tls_is_held(rig, start):
    tracer = trace_loop(rig, start, 443, tls=True)
    block_while_one_awaits_and_one_arrives(rig, tracer, f"block={BLOCK_MS}", 443)


@pytest.mark.parametrize("start", LOOPS)
def test_timer_job_holds_a_loop_in_no_path_s_name(rig, start):
    tracer = trace_loop(rig, start)
    post(f"/start?job={BLOCK_MS}", port=8080)
    time.sleep(DELAY_S)
    post("/late", port=8080)
    post(f"/pay?sleep={DELAY_MS}&sleep={DELAY_MS // 2}&sleep=1", port=8080)
    assert_fields(tracer.one("/late"), held_by=None)
    assert_held(tracer.one("/pay"), None)


@LONG
@pytest.mark.parametrize("start", LOOPS)
def test_loop_that_only_waits_holds_nothing(rig, start):
    tracer = trace_loop(rig, start)
    for each in [send(rig, f"/pay?{step}={DELAY_MS}") for step in ["ask", "sleep"] * 3]:
        each.result()
    for record in tracer.finish(6):
        assert_not_held(record)


@LONG
@pytest.mark.parametrize("start", LOOPS)
@pytest.mark.parametrize("step, parts", [
    ("burn", ["cpu", "runqueue"]), ("block", ["blocked"]), ("sync", ["blocked", "downstream"])])
def test_request_that_has_a_shared_loop_alone_is_split(rig, start, step, parts):
    tracer = trace_loop(rig, start)
    with Connection(8080) as stream:
        stream.send(request("/events?stream=1"))
        stream.response(head_only=True)
        for _ in range(2):
            time.sleep(DELAY_S / 4)
            post(f"/pay?{step}={BLOCK_MS}", port=8080)
    record = tracer.wait(2, path="/pay")[-1]
    assert sum(record["handler_ms"][part] for part in parts) > 0.8 * BLOCK_MS, record
    assert_not_held(record)


@LONG
def test_loop_is_held_by_many_short_requests(rig):
    tracer = trace_loop(rig, queueing.node_loop)
    with contextlib.ExitStack() as stack:
        crowd = [stack.enter_context(Connection(8080)) for _ in range(200)]
        for connection in crowd:
            connection.post("/warm")
        awaiting = send(rig, f"/pay?sleep={DELAY_MS // 2}")
        crowd[0].send(request("/gather?block=50"))
        for connection in crowd[1:]:
            connection.send(request("/search?block=4"))
        awaiting.result()
    assert_held(tracer.one("/pay"), "/search")


@contextlib.contextmanager
def kept_connections(count):
    """They have been idle for longer than Puma's workers wait on one."""
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(Connection(8080)) for _ in range(count)]
        for connection in connections:
            connection.post("/warm")
        time.sleep(DELAY_S / 2)
        yield connections


def send_in_turn(connections, targets):
    for connection, target in zip(connections, targets):
        connection.send(request(target))
        time.sleep(DELAY_S / 10)
    for connection in connections:
        connection.response()


@pytest.mark.parametrize("start", [
    stacks.puma, *(pytest.param(start, marks=LONG)
                   for start in [queueing.waitress, queueing.java_selector])])
def test_request_is_held_in_a_full_pool_s_queue(rig, start):
    start(rig, 8080, 2)
    tracer = rig.trace("--port", 8080)
    with kept_connections(3) as connections:
        send_in_turn(connections, [f"/export?sleep={BLOCK_MS}"] * 2 + ["/pay"])
    assert_held(tracer.one("/pay"), "/export")
    for record in tracer.wait(2, path="/export"):
        assert_not_held(record)


@LONG
@pytest.mark.parametrize("start", [
    stacks.puma, queueing.waitress, stacks.uvicorn_threads, stacks.java,
    *(pytest.param(functools.partial(queueing.java_selector, style=style), id=style)
      for style in ["worker", "selector", "writer", "timer"])])
def test_slow_handlers_side_by_side_are_not_held(rig, start):
    start(rig, 8080, 8)
    tracer = rig.trace("--port", 8080)
    with kept_connections(6) as connections:
        send_in_turn(connections, [f"/pay?sleep={DELAY_MS}"] * 6)
    for record in tracer.wait(6, path="/pay"):
        assert_not_held(record)
