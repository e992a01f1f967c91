"""A handler's time is split rightly when the kernel does not report its thread's return to the CPU.

A kernel does that too seldom for a test, so the thread is taken out of hooklag's table meanwhile.
"""
import contextlib
import ctypes
import os
import struct
import time
from pathlib import Path

import pytest

from guards import bpf_objects
from harness import DELAY_MS, DELAY_S, post, wait_for
from harness.cgroup import A_TENTH_OF_A_CORE, FIRST_CLAIM, in_cgroup
from harness.tracepoints import bpf

MAP_LOOKUP, MAP_UPDATE, MAP_DELETE, MAP_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD = 1, 2, 3, 14, 15


@contextlib.contextmanager
def thread_table(tracer):
    with contextlib.ExitStack() as stack:
        tables = {}
        for number in (number for kind, number in bpf_objects(tracer.children()) if kind == "map"):
            table, info = bpf(MAP_GET_FD_BY_ID, "I", number), ctypes.create_string_buffer(40)
            stack.callback(os.close, table)
            bpf(OBJ_GET_INFO_BY_FD, "IIQ", table, len(info), info)
            tables[info.raw[24:].rstrip(b"\0")] = table
        yield tables[b"threads"]


@contextlib.contextmanager
def hidden(table, task):
    key, value = struct.pack("I", int(task.name)), ctypes.create_string_buffer(4096)
    bpf(MAP_LOOKUP, "QQQ", table, key, value)
    bpf(MAP_DELETE, "QQ", table, key)
    yield
    bpf(MAP_UPDATE, "QQQ", table, key, value)


def sleeps(task):
    return "nanosleep" in (task / "wchan").read_text()


@pytest.mark.long
@pytest.mark.parametrize("limit, burn_ms", [(FIRST_CLAIM, 2 * DELAY_MS),
                                            (A_TENTH_OF_A_CORE, DELAY_MS // 4)],
                         ids=["running", "throttled"])
def test_a_sleep_whose_end_was_not_reported(rig, limit, burn_ms):
    shop = rig.shop()
    tracer = rig.trace("--port", 8080)
    tasks = [task for pid in (shop.pid, *shop.children())
             for task in Path(f"/proc/{pid}/task").iterdir()]
    with in_cgroup(shop, *limit), thread_table(tracer) as table:
        answer = rig.background(
            lambda: post(f"/pay?sleep={2 * DELAY_MS}&burn={burn_ms}", port=8080, tls=False))
        [task] = wait_for(lambda: list(filter(sleeps, tasks)), "the handler to sleep")
        with hidden(table, task):
            wait_for(lambda: not sleeps(task), "the handler to wake")
            time.sleep(DELAY_S * 2 / 3)
        assert answer.result().status == 200
        [record] = tracer.finish(1)
    parts = record["handler_ms"]
    assert 1.9 * DELAY_MS <= parts["blocked"] <= 2.4 * DELAY_MS, parts
    assert burn_ms - 20 <= parts["cpu"] <= burn_ms + 0.4 * DELAY_MS, parts
