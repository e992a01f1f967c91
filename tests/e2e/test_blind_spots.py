"""Traffic that hooklag cannot read is said to be so, and is never taken for no traffic."""
import pytest

from doctor_answers import codes, doctor, quality
from harness import Connection, post, unreadable


def assert_cannot_see(tracer, reason, words):
    tracer.wait(kind="unseen", reason=reason)
    assert tracer.finish() == []
    assert tracer.summary["verdict"] == "cannot_see"
    assert words in tracer.stderr


def test_a_quiet_port_is_no_traffic(rig):
    rig.nginx()
    tracer = rig.trace("--port", 443)
    assert tracer.finish() == [] == tracer.records("unseen")
    assert tracer.summary["verdict"] == "no_traffic"


@pytest.mark.long
def test_javas_own_tls(rig):
    unreadable.jdk_https(rig, 443, 7000)

    report = doctor(rig, "--port", 443, status=1)
    assert codes(report["problems"]) == ["tls_unreadable"]
    assert report["processes"][0]["tls_unreadable"] == "Java"
    assert quality(report, "received_at") == "inferred"
    assert "cannot read" in rig.hooklag("doctor", "--port", 443).stdout
    # Nothing but traffic shows that this port speaks TLS.
    assert codes(doctor(rig, "--port", 7000)["notes"]) == ["plain_http_only"]

    for port in (443, 7000):
        tracer = rig.trace("--port", port)
        assert post(port=port, tls=True).status == 200
        [record] = tracer.finish(1)
        assert record["opaque"] and record["path"] is None and "TLS" in tracer.stderr
        assert tracer.records("connection") == []


@pytest.mark.long
@pytest.mark.parametrize("flags, status, kind, code", [
    ((), 1, "problems", "io_uring"),
    (("--epoll",), 0, "notes", "io_uring_present"),
])
def test_io_uring(rig, flags, status, kind, code):
    rig.spawn(rig.files.receiver("uring"), *flags).wait_listening(8080)
    assert codes(doctor(rig, "--port", 8080, status=status)[kind]) == [code]

    tracer = rig.trace("--port", 8080)
    with Connection(8080) as sender:
        assert sender.post().status == sender.post().status == 200
    assert_cannot_see(tracer, "io_uring", "io_uring")


def test_io_uring_behind_a_proxy_leaves_the_proxys_times(rig):
    rig.spawn(rig.files.receiver("uring")).wait_listening(8080)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    assert post().status == 200
    [record] = tracer.finish(1)
    assert record["status"] == 200 and record["received_at"] is None
    assert record["ms"]["handler"] is None and record["ms"]["remote"] is not None
