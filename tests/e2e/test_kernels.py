"""hooklag loads on every supported kernel, says what one lacks, and endangers none."""
import contextlib
import ctypes
import itertools
import os
import re
import shutil
import signal
import struct
import threading
import time
from pathlib import Path

import pytest

from doctor_answers import codes, doctor, quality
from guards import bpf_objects, descriptors
from harness import GUEST, HOOKLAG, Connection, assert_fields, post, stacks, tracepoints
from harness.tracer import guards

PROG_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD = 13, 15
TYPE_UPROBE = 2
MAP_TYPE_TASK_STORAGE = 29
ADD_CPU_OFFSET_TO_R9 = bytes.fromhex("654c030c25")  # how x86-64 finds a program's per-CPU stack
# Debian's kernels say this once a boot, of any program that asks for permission events.
DEBIANS_NOTICE = "Using fanotify permission checks may lead to deadlock; tainting kernel"
TAINT_OF_DEBIANS_NOTICE = 1 << 16


def programs(tracer):
    """The type and the machine code of each."""
    for number in (number for kind, number in bpf_objects(tracer.children()) if kind == "prog"):
        code = ctypes.create_string_buffer(1 << 20)
        info = ctypes.create_string_buffer(
            struct.pack("16xI4xQ", len(code), ctypes.addressof(code)), 32)
        program = tracepoints.bpf(PROG_GET_FD_BY_ID, "I", number)
        tracepoints.bpf(OBJ_GET_INFO_BY_FD, "IIQ", program, len(info), info)
        os.close(program)
        yield struct.unpack_from("I", info)[0], code.raw


def skips(tracer):
    return sum(int(count) for name, info in descriptors(tracer.children()[0]) if "prog" in name
               for count in re.findall(r"recursion_misses:\s+(\d+)", info))


def warnings(rig):
    log = rig.run("dmesg", "--level=emerg,alert,crit,err,warn").stdout
    return [line for line in log.splitlines() if not line.endswith(DEBIANS_NOTICE)]


@pytest.mark.vm
def test_the_first_form_loads_and_doctor_names_what_is_missing(rig):
    rig.shop()
    # libbpf would tell of a load that failed, before a plainer one worked.
    report = doctor(rig, "--port", 8080, prefix=["env", "HOOKLAG_DEBUG=1"])
    missing = ["no_firewall_drops", "no_skip_counts"] if GUEST == "5.10" else []
    assert codes(report["notes"]) == missing


def test_no_task_storage_and_no_iterator(rig):
    tracer = rig.trace_shop()
    infos = "".join(info for _, info in descriptors(tracer.children()[0]))
    assert MAP_TYPE_TASK_STORAGE not in map(int, re.findall(r"map_type:\s+(\d+)", infos))
    assert set(re.findall(r"link_type:\s+(\w+)", infos)) == {"raw_tracepoint"}
    assert b"iter/" not in HOOKLAG.read_bytes()


def test_state_is_cleared_as_threads_and_processes_exit(rig):
    def entries():
        maps = [number for kind, number in bpf_objects(tracer.children()) if kind == "map"]
        return [rig.run("bpftool", "-j", "map", "dump", "id", number).stdout.count('"key"')
                for number in maps if re.search(
                    "name (threads|processes) ", rig.run("bpftool", "map", "show", "id",
                                                         number).stdout)]

    server = stacks.tls_styles(rig, "threads")
    tracer = rig.trace("--port", 443)
    assert all(post().status == 200 for _ in range(20))
    # The thread that accepts, and its process.
    tracer.wait_until(lambda: entries() == [1, 1], "the threads' state to go")
    server.close()
    tracer.wait_until(lambda: entries() == [0, 0], "the process's state to go")


def test_tables_have_room_for_what_each_of_64_cpus_sets_aside(rig):
    rig.shop()
    cpus = rig.write("possible", "0-63\n")
    tracer = rig.trace("--port", 8080, prefix=[
        "unshare", "--mount", "sh", "-ec",
        f'mount --bind {cpus} /sys/devices/system/cpu/possible; exec "$@"', "sh"])
    shown = "".join(rig.run("bpftool", "map", "show", "id", number).stdout
                    for kind, number in bpf_objects(tracer.children()) if kind == "map")
    assert re.findall(r"name syns .*\n.* max_entries (\d+)", shown) == [str(7500 + 64 * 128)]


@pytest.mark.guest("newest")
def test_no_uprobe_program_has_a_per_cpu_stack(rig):
    rig.shop()
    found = list(programs(rig.trace("--port", 8080)))
    assert sum(kind == TYPE_UPROBE for kind, _ in found) == sum(
        source.read_text().count('SEC("uprobe")') for source in tracepoints.SOURCES.glob("*.c"))
    # The kernel never runs two of a tracepoint's programs at once on a CPU, so those may have one.
    with_stack = {kind for kind, code in found if ADD_CPU_OFFSET_TO_R9 in code}
    assert with_stack and TYPE_UPROBE not in with_stack


@pytest.mark.guest("newest")
@pytest.mark.parametrize("attaches", [2, pytest.param(20, marks=pytest.mark.long)])
def test_a_threaded_tls_server_under_load_leaves_the_kernels_log_clean(rig, attaches):
    def load():
        for serial in itertools.count():
            if stopping.is_set():
                return serial
            with Connection() as connection:
                for status in range(201, 211):
                    time.sleep(0.01)
                    assert connection.post(f"/{status}?status={status}").status == status

    log = warnings(rig)
    assert "Dynamic Preempt: full" in rig.run("dmesg").stdout and os.cpu_count() == 2
    server = stacks.tls_styles(rig, "threads")
    stopping = threading.Event()
    senders = [rig.background(load) for _ in range(3)]
    try:
        for serial in range(attaches):
            tracer = rig.trace("--port", 443)
            tracer.wait(30)
            skipped = skips(tracer)
            tracer.wait_until(lambda: skipped <= sum(
                loss["events"] for loss in tracer.records("loss", where="skipped")), "the count")
            for record in tracer.records(outcome="answered"):
                # Only a connection that is older than the trace may be timed and not read.
                if record["opaque"]:
                    assert record["ms"]["tcp"] is None, record
                else:
                    assert record["path"] == f"/{record['status']}", record
            assert tracer.records(outcome="no_reply") == []
            assert tracer.records(outcome="sender_left") == []
            if serial % 2:
                os.killpg(tracer.pid, signal.SIGKILL)
            else:
                assert tracer.stop() == 0
    finally:
        stopping.set()
    assert all(sender.result() for sender in senders) and server.status is None
    assert warnings(rig) == log
    assert int(Path("/proc/sys/kernel/tainted").read_text()) & ~TAINT_OF_DEBIANS_NOTICE == 0


@pytest.mark.vm
def test_coroutines_that_switch_stacks_inside_openssl(rig):
    server = stacks.tls_styles(rig, "coroutines")
    tracer = rig.trace("--port", 443)
    with contextlib.ExitStack() as stack:
        connections = [stack.enter_context(Connection()) for _ in range(3)]
        # Each is inside SSL_read, and they leave it in another order than they entered.
        sent = [(connections[index], 201 + serial)
                for serial, index in enumerate([0, 1, 2, 1, 0, 2, 2, 0])]
        for connection, status in sent:
            assert connection.post(f"/{status}?status={status}").status == status
    assert [(each["peer"], each["path"], each["status"]) for each in tracer.finish(len(sent))] == [
        (connection.peer, f"/{status}", status) for connection, status in sent]
    assert server.status is None


def refusal(rig, prefix):
    """The one line in which both commands explain a failed load."""
    rig.shop()
    done = rig.run(*prefix, HOOKLAG, "trace", "--port", 8080, check=False)
    [line] = done.stderr.splitlines()
    report = doctor(rig, "--port", 8080, prefix=prefix, status=1)
    assert done.returncode == 2 and quality(report, "edge_at") == "missing"
    assert [(each["code"], f"hooklag: {each['text']}") for each in report["problems"]] == [
        ("kernel", line)]
    return line


def test_a_forbidden_system_call_is_not_taken_for_an_old_kernel(rig):
    line = refusal(rig, [rig.files.receiver("refusing"), "bpf"])
    assert "Operation not permitted" in line and "seccomp" in line


@pytest.mark.long
def test_the_verifiers_own_reason_is_given(rig):
    types = Path("/sys/kernel/btf/vmlinux").read_bytes()
    (rig.dir / "types").write_bytes(types.replace(b"\0bytes_acked\0", b"\0bytes_ACKED\0"))
    line = refusal(rig, ["unshare", "--mount", "sh", "-ec",
                         f'mount --bind {rig.dir}/types /sys/kernel/btf/vmlinux; exec "$@"', "sh"])
    assert "tcp_sock.bytes_acked" in line and "lockdown" not in line and "seccomp" not in line


@pytest.mark.guest("5.10")
def test_too_little_locked_memory_is_named(rig):
    line = refusal(rig, ["prlimit", "--memlock=65536", "setpriv", "--bounding-set=-sys_resource"])
    assert "locked memory" in line


def test_without_fanotify_no_probe_is_placed(rig):
    program = shutil.copy(rig.files.receiver("shop-go"), rig.dir)
    rig.spawn(program, "tcp", "127.0.0.1:8080").wait_listening(8080)
    prefix = [rig.files.receiver("refusing"), "fanotify"]
    report = doctor(rig, "--port", 8080, prefix=prefix, status=1)
    assert codes(report["problems"]) == ["fanotify"]
    assert quality(report, "received_at") == "inferred"
    tracer = rig.trace("--port", 8080, prefix=prefix)
    assert guards(tracer) == [] and "cannot be guarded" in tracer.stderr
    post(port=8080)
    assert_fields(tracer.one("/callback"), status=200, entry="read")


def test_a_host_without_links_for_uprobes(rig):
    shop = rig.shop()
    rig.nginx()
    tracer = rig.trace("--port", 443, "--entry", shop.entry,
                       prefix=[rig.files.receiver("refusing"), "links"])
    post()
    assert_fields(tracer.one("/callback"), status=200, entry="usdt")
