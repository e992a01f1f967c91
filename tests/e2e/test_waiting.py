"""What the service relies on: --wait and --backoff."""
import signal
import time

from guards import bpf_objects
from harness import HOOKLAG, Tracer, post


def start(rig, *flags):
    return rig.spawn(HOOKLAG, "trace", "--json", "--port", 8080, *flags, kind=Tracer)


def test_it_waits_for_its_port_with_nothing_loaded(rig):
    tracer = start(rig, "--wait")
    tracer.wait_until(lambda: "waiting for a server" in tracer.stderr, "it to wait")
    time.sleep(0.6)
    assert tracer.children() == [] and not bpf_objects([tracer.pid])
    rig.shop()
    tracer.wait_tracing()
    post(port=8080)
    assert len(tracer.finish(1)) == 1 and tracer.stderr.count("waiting") == 1


def test_a_signal_ends_the_wait(rig):
    tracer = start(rig, "--wait", "--netns", rig.dir / "not-made-yet")
    tracer.wait_until(lambda: "waiting for a server" in tracer.stderr, "it to wait")
    assert tracer.stop() == 0 and tracer.stdout == ""


def test_it_starts_later_after_a_failure_and_at_once_after_a_clean_stop(rig):
    rig.shop()
    flags = ("--backoff", rig.dir / "starts")
    failed = start(rig, *flags, "--db", rig.dir / "no/such/folder")
    assert failed.wait_exit() == 2 and "waits" not in failed.stderr

    began = time.monotonic()
    tracer = start(rig, *flags)
    tracer.wait_until(lambda: "waits 5 s" in tracer.stderr, "the delay")
    assert tracer.children() == []
    tracer.wait_tracing()
    assert time.monotonic() - began >= 5
    assert tracer.stop(signal.SIGKILL) == -signal.SIGKILL

    tracer = start(rig, *flags)
    tracer.wait_until(lambda: "waits 10 s" in tracer.stderr, "a longer delay")
    assert tracer.stop() == 0
    assert "waits" not in start(rig, *flags).wait_tracing().stderr


def test_the_delay_has_a_limit_and_another_file_is_left_alone(rig):
    tracer = start(rig, "--backoff", rig.write("starts", "100\r\n"))
    tracer.wait_until(lambda: "waits 900 s" in tracer.stderr, "the longest delay")
    other = rig.write("hooklag.conf", "port = 443\n")
    refused = start(rig, "--backoff", other)
    assert refused.wait_exit() == 2 and "holds something else" in refused.stderr
    assert other.read_text() == "port = 443\n"
