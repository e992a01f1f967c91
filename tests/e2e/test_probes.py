"""Probes land in the file that a server runs, do it no harm, and are optional."""
import shutil

import pytest

from doctor_answers import WITHOUT_UPROBES, doctor
from harness import Connection, post, stacks


def replace(path):
    """As a package upgrade does, but with a file in which no probe could work."""
    path.unlink()
    shutil.copy("/usr/bin/true", path)


def test_files_replaced_on_disk(rig):
    libssl, binary = rig.dir / "libssl.so.3", rig.dir / "shop"
    shutil.copy(rig.files.libssl, libssl)
    shutil.copy(rig.files.receiver("shop"), binary)
    rig.spawn(binary, "--listen", 8080).wait_listening(8080)
    rig.nginx(env={"LD_LIBRARY_PATH": rig.dir})
    replace(libssl)
    replace(binary)

    flags = ("--port", 443, "--entry", f"usdt:{binary}:shop:entry")
    assert doctor(rig, *flags)["processes"][0]["tls_file"] == str(libssl)
    tracer = rig.trace(*flags)
    assert post("/paid").status == 200
    [record] = tracer.finish(1)
    assert (record["path"], record["status"], record["entry"]) == ("/paid", 200, "usdt")
    assert record["ms"]["tls"] is not None


@pytest.mark.vm
def test_a_receiver_under_a_strict_seccomp_filter_survives(rig):
    server = rig.spawn(rig.files.receiver("confined"), rig.files.cert, rig.files.key)
    server.wait_until(lambda: "ready" in server.stderr, "its filter")
    tracer = rig.trace("--port", 443)
    with Connection() as sender:
        assert sender.post().status == sender.post().status == 200
        assert [record["status"] for record in tracer.finish(2)] == [200, 200]
        # It was inside SSL_read when the probes were taken away.
        assert sender.post().status == 200
    assert post().status == 200 and server.status is None


def test_an_optional_probe_that_cannot_attach(rig):
    stacks.go(rig, 8080)
    prefix = [*WITHOUT_UPROBES, rig.files.receiver("refusing"), "links"]
    tracer = rig.trace("--port", 8080, prefix=prefix)
    assert post(port=8080).status == 200
    [record] = tracer.finish(1)
    assert (record["status"], record["entry"]) == (200, "read")
    assert "entry stamp will be missing" in tracer.stderr.partition("hooklag: tracing")[0]
