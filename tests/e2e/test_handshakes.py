"""Who gave a TLS handshake up, and with which alert."""
import collections
import contextlib
import socket
import ssl
import time
import warnings

import pytest
from harness import Connection, assert_fields, current, post, stacks
from harness.sender import tls_context

TLS12, TLS13 = ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3


def issue(rig, name, issuer=None):
    signer = ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
    rig.run("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256",
            "-noenc", "-subj", f"/CN={name}", "-keyout", f"{name}.key", "-out", f"{name}.pem",
            *signer, cwd=rig.dir)
    return rig.dir / f"{name}.pem"


def shake(context):
    with Connection(tls=False) as connection, pytest.raises((ssl.SSLError, ConnectionError)):
        context.wrap_socket(connection.socket, server_hostname="localhost")


def no_shared_cipher():
    context = tls_context(TLS12)
    context.set_ciphers("aRSA")  # the server's key is an elliptic curve's
    shake(context)


def old_version():
    with warnings.catch_warnings(action="ignore"):
        context = tls_context(ssl.TLSVersion.TLSv1_1)
    context.set_ciphers("ALL:@SECLEVEL=0")
    shake(context)


def leave_after_hello():
    outgoing = ssl.MemoryBIO()
    with contextlib.suppress(ssl.SSLWantReadError):
        tls_context().wrap_bio(ssl.MemoryBIO(), outgoing).do_handshake()
    with Connection(tls=False) as connection:
        connection.send(outgoing.read())
        connection.recv()
        connection.socket.shutdown(socket.SHUT_WR)
        while connection.recv():
            pass


def fates(tracer, count):
    def counted():
        found = collections.Counter()
        for each in tracer.records("connection"):
            found[each["outcome"], each["gave_up"], each["alert"]] += each["count"]
        return found
    tracer.wait_until(lambda: counted().total() >= count, f"{count} connections")
    tracer.finish()
    return counted()


@pytest.mark.parametrize("version, alerts", [(TLS12, {"unknown_ca"}),
                                             (TLS13, {"unknown_ca", "encrypted"})])
def test_missing_intermediate(rig, version, alerts):
    root, middle = issue(rig, "root"), issue(rig, "middle", "root")
    leaf = issue(rig, "localhost", "middle")
    whole = rig.write("whole.pem", leaf.read_text() + middle.read_text())
    for port, chain in (443, leaf), (8443, whole):
        rig.nginx("return 200;", f"{port} ssl",
                  f"ssl_certificate {chain}; ssl_certificate_key {rig.dir}/localhost.key;")
    tracer = rig.trace("--port", 443, "--port", 8443)
    context = ssl.create_default_context(cafile=root)
    context.maximum_version = version
    with Connection(8443, tls=False) as connection:
        assert connection.handshake(context=context).post().status == 200
    shake(context)
    # Whether a TLS 1.3 client encrypts this alert depends on its library's release.
    assert fates(tracer, 1) in [{("tls_failed", "sender", alert): 1} for alert in alerts]


@pytest.mark.parametrize("start", [
    stacks.nginx, pytest.param(stacks.haproxy, marks=pytest.mark.long), stacks.caddy,
    pytest.param(current.traefik, marks=pytest.mark.long),
    pytest.param(lambda rig: stacks.node(rig, 443, tls=True), marks=pytest.mark.long, id="node")])
def test_only_like_failures_share_a_record(rig, start):
    start(rig)
    tracer = rig.trace("--port", 443)
    for _ in range(5):
        no_shared_cipher()
        old_version()
        leave_after_hello()
    Connection(tls=False).close()
    Connection().close()
    assert fates(tracer, 15) == {("tls_failed", "server", "handshake_failure"): 5,
                                 ("tls_failed", "server", "protocol_version"): 5,
                                 ("tls_failed", "sender", None): 5}


@pytest.mark.long
def test_server_that_refuses_under_encryption(rig):
    rig.spawn("openssl", "s_server", "-accept", 443, "-www", "-Verify", 1,
              "-cert", rig.files.cert, "-key", rig.files.key).wait_listening(443)
    tracer = rig.trace("--port", 443)
    with Connection() as connection, pytest.raises(ssl.SSLError, match="CERTIFICATE_REQUIRED"):
        connection.recv()
    assert fates(tracer, 1) == {("tls_failed", "server", "encrypted"): 1}


@pytest.mark.long
def test_server_that_tires_of_waiting(rig):
    rig.nginx(server="client_header_timeout 300ms;")
    tracer = rig.trace("--port", 443)
    with Connection(tls=False) as connection:
        connection.send(b"\x16\x03\x01\x02\x00\x01")
        assert not connection.recv()
    assert fates(tracer, 1) == {("tls_failed", "server", None): 1}


@pytest.mark.long
def test_plain_http_to_a_tls_port_is_a_request_that_nginx_refuses(rig):
    tracer = rig.trace_shop()
    assert post(tls=False).status == 400
    assert_fields(tracer.one("/callback"), status=400, answered_by="edge", tls_at=None)
    assert not fates(tracer, 0)


def test_plain_http_to_a_server_that_only_hangs_up(rig):
    stacks.haproxy(rig)
    tracer = rig.trace("--port", 443)
    with pytest.raises(ConnectionError):
        post(tls=False)
    assert fates(tracer, 1) == {("tls_failed", "server", None): 1}
    assert not tracer.records()


@pytest.mark.long
def test_silence_after_the_handshake(rig):
    tracer = rig.trace_shop()
    Connection().close()
    silent, polite, late, still_open = (Connection() for _ in range(4))
    time.sleep(1.5)
    silent.close()
    with polite, contextlib.suppress(ssl.SSLZeroReturnError):
        polite._drive(polite.tls.unwrap)
    with late:
        late.post()
    with still_open:
        assert fates(tracer, 2) == {("no_request", None, None): 2}
