"""Unusual calls, packets and libraries are followed, or else counted and named."""
import fcntl
import os
import shutil
import socket
import ssl
import struct
import time
from pathlib import Path

import pytest

from doctor_answers import codes, doctor
from harness import (DELAY_MS, DELAY_S, RECEIVERS, ROOT, Connection, assert_delay, assert_fields,
                     assert_joined, post, request, seconds, stacks, wait_for)
from harness.container import Container
from harness.far_host import IFF_NO_PI, IFF_TUN, TUNSETIFF
from harness.sender import tls_context

KEEP_ALIVE = 'proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";'
POOL = "upstream app { server 127.0.0.1:8080; keepalive 1; }"
IFF_VNET_HDR = 0x4000


def odd_calls(rig, style):
    return rig.spawn("/usr/bin/python3", RECEIVERS / "odd_calls.py", style,
                     8080).wait_listening(8080)


def assert_nothing_missed(tracer):
    assert [each for each in tracer.records("loss") if each["where"] != "skipped"] == []
    assert tracer.records("unseen") == []


def assert_stall_is_found(tracer, server, connection):
    """Only the packet's stamp can show how long a request lay unread."""
    connection.post("/first")
    with server.paused():
        connection.send(request("/stalled"))
        time.sleep(DELAY_S)
    connection.response()
    assert_delay(tracer.one("/stalled"), ("edge_wait", "app_wait"))
    assert tracer.records()[0]["ms"]["tcp"] is not None
    assert_nothing_missed(tracer)


@pytest.mark.parametrize("pieces", [64, pytest.param(250, marks=pytest.mark.vm)])
def test_an_answer_in_very_many_pieces(rig, pieces):
    stacks.node(rig, 8080)
    # Under emulation, Express takes seconds over its first request.
    assert post(f"/warm?pieces={pieces}", port=8080).status == 200
    rig.nginx(KEEP_ALIVE, http=POOL)
    tracer = rig.trace("--port", 443)
    for _ in range(2):
        assert post(f"/pay?sleep={DELAY_MS}&pieces={pieces}").body == b"x" * pieces
    for record in tracer.finish(2):
        assert_joined(record)
        assert_delay(record, "handler")
    assert_nothing_missed(tracer)


@pytest.mark.parametrize("method", ["PROPFIND", "PURGE", "M-SEARCH"])
def test_a_pooled_connection_that_an_unusual_method_opened(rig, method):
    rig.shop()
    rig.nginx(KEEP_ALIVE, http=POOL)
    tracer = rig.trace("--port", 443)
    assert post("/odd", method=method).status == post("/pay").status == 200
    assert_joined(tracer.one("/odd"), method=method)
    assert_joined(tracer.one("/pay"))


def test_spliced_bytes_are_not_taken_for_tls(rig):
    rig.shop()
    stacks.haproxy(rig, port=80, mode="tcp", options="option splice-request")
    tracer = rig.trace("--port", 80)
    with Connection(80) as connection:
        time.sleep(0.2)
        assert connection.post(body="x" * 20000).status == 200
    assert_fields(tracer.wait(1, "unseen")[0], reason="spliced", process="haproxy", count=1)
    assert tracer.finish() == [] and len(tracer.records("unseen")) == 1
    assert tracer.summary["verdict"] == "cannot_see"


@pytest.mark.long
@pytest.mark.parametrize("proxied", [False, True])
def test_chunks_that_were_sent_from_a_file(rig, proxied):
    odd_calls(rig, "chunks")
    if proxied:
        rig.nginx(KEEP_ALIVE, http=POOL)
    port = 443 if proxied else 8080
    tracer = rig.trace("--port", port)
    with Connection(port) as connection:
        for _ in range(2):
            assert connection.post(f"/pay?sleep={DELAY_MS}").body == b"success"
            time.sleep(DELAY_S)
    for record in tracer.finish(2):
        assert_fields(record, status=201, outcome="answered", answered_by="app")
        assert {hop["result"] for hop in record["hops"]} == {"answered"}
        assert_delay(record, "handler")
    assert_nothing_missed(tracer)


@pytest.mark.parametrize("size", [30000, 300000])
def test_a_fastcgi_body_that_was_sent_from_a_file(rig, size):
    stacks.php_fpm(rig, 9000)
    rig.nginx("include /etc/nginx/fastcgi_params; fastcgi_pass 127.0.0.1:9000;"
              f"fastcgi_param SCRIPT_FILENAME {RECEIVERS}/shop.php;", http="sendfile on;")
    tracer = rig.trace("--port", 443)
    assert post(f"/pay?sleep={DELAY_MS}", "s" * size).status == 200
    [record] = tracer.finish(1)
    assert_joined(record, entry="usdt")
    assert_delay(record, "handler")
    assert_nothing_missed(tracer)


@pytest.mark.vm
def test_recvmmsg_and_sendmmsg(rig):
    odd_calls(rig, "messages")
    tracer = rig.trace("--port", 8080, "--id", "json:id")
    with Connection(8080) as connection:
        for _ in range(2):
            connection.post(f"/pay?sleep={DELAY_MS}", '{"id": "evt_1"}')
    for record in tracer.finish(2):
        assert_fields(record, path="/pay", status=201, event_id="evt_1")
        assert_delay(record, "handler")


@pytest.mark.parametrize("protocol", [0, socket.IPPROTO_MPTCP])
def test_an_mptcp_listener(rig, protocol):
    server = odd_calls(rig, "mptcp")
    tracer = rig.trace("--port", 8080)
    with Connection(8080, prepared=socket.socket(proto=protocol)) as connection:
        assert_stall_is_found(tracer, server, connection)
        assert ("tcp-ulp-mptcp" in rig.run("ss", "-Hti", "dport = 8080").stdout) == bool(protocol)
    assert len(tracer.finish(2)) == 2
    assert_nothing_missed(tracer)


def test_a_second_mptcp_subflow_is_no_second_connection(rig):
    rig.run("ip", "-batch", "-",
            input="mptcp limits set subflows 2\nmptcp endpoint add 127.0.0.2 subflow")
    odd_calls(rig, "mptcp")
    tracer = rig.trace("--port", 8080)
    with Connection(8080, prepared=socket.socket(proto=socket.IPPROTO_MPTCP)) as connection:
        connection.post("/first")
        wait_for(lambda: "127.0.0.2" in rig.run("ss", "-Htn", "state", "established").stdout,
                 "the subflow")
        for _ in range(10):
            connection.post("/later")
    assert [record["status"] for record in tracer.finish(11)] == [201] * 11
    assert {record["first_byte_at"] for record in tracer.records(path="/later")} == {None}
    assert_nothing_missed(tracer)


def test_ipv6_extension_headers(rig):
    shop = rig.shop(listen="[::1]:8080")
    tracer = rig.trace("--port", 8080)
    sender = socket.socket(socket.AF_INET6)
    padding = bytes([0, 1, 0x1e, 12]) + bytes(12)  # an experimental option, which is skipped
    sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_HOPOPTS, padding)
    sender.setsockopt(socket.IPPROTO_IPV6, socket.IPV6_DSTOPTS, padding)
    with Connection(8080, "::1", prepared=sender) as connection:
        assert_stall_is_found(tracer, shop, connection)


def test_a_packet_whose_headers_are_out_of_reach_is_counted(rig):
    rig.shop()
    tracer = rig.trace("--port", 8080)
    with os.fdopen(os.open("/dev/net/tun", os.O_RDWR), "r+b", buffering=0) as device:
        fcntl.ioctl(device, TUNSETIFF,
                    struct.pack("16sH22x", b"paged", IFF_TUN | IFF_NO_PI | IFF_VNET_HDR))
        rig.run("ip", "link", "set", "paged", "up")
        # The driver puts only the first 20 bytes of so large a packet in the linear area.
        for protocol in (socket.IPPROTO_UDP, socket.IPPROTO_TCP):
            ip = struct.pack(">BBHIBB10x", 0x45, 0, 8000, 0, 64, protocol)
            device.write(struct.pack("=BBH6x", 0, 0, 20) + ip.ljust(8000, b"\0"))
    assert [loss["events"] for loss in tracer.wait(1, "loss", where="packet")] == [1]


def test_a_container_on_macvlan(rig):
    outside = Container(rig, 1)
    box = rig.spawn("unshare", "--net", "sh", "-c", "echo ready; exec sleep infinity")
    box.wait_until(lambda: "ready" in box.stdout, "the namespace")
    prefix = ["nsenter", "--net", "--target", box.pid]
    rig.run("ip", "link", "add", "link", "veth1", "name", "mac0", "netns", box.pid, "type",
            "macvlan")
    rig.run(*prefix, "ip", "-batch", "-",
            input="address add 10.0.1.3/24 dev mac0\nlink set mac0 up")
    shop = rig.shop(listen="10.0.1.3:8080", prefix=prefix)
    tracer = rig.trace("--pid", shop.pid)
    with outside.network(), Connection(8080, "10.0.1.3") as connection:
        assert_stall_is_found(tracer, shop, connection)


@pytest.mark.long
@pytest.mark.parametrize("offset_s", [86400, -5])
def test_hooklag_in_a_time_namespace(rig, offset_s):
    shop = rig.shop()
    tracer = rig.trace("--port", 8080, "--duration", "3s",
                       prefix=["unshare", "--time", "--fork", f"--monotonic={offset_s}"])
    before = time.time()
    post(f"/pay?sleep={DELAY_MS}", port=8080)
    record = tracer.one("/pay")
    assert before - 0.01 <= seconds(record["arrived_at"]) < before + DELAY_S
    assert_fields(record, outcome="answered", status=200)
    assert tracer.wait_exit() == 0 and len(shop.served()) == 1


def test_a_32_bit_server_is_named_as_that(rig):
    shop = rig.shop()
    early = rig.trace("--port", 8080)
    shop.close()
    wait_for(lambda: not rig.run("ss", "-Hltn").stdout, "the port to be free")
    rig.spawn(rig.files.receiver("shop32")).wait_listening(8080)
    assert codes(doctor(rig, "--port", 8080, status=1)["problems"]) == ["32_bit"]
    late = rig.trace("--port", 8080)
    assert post(port=8080).status == 200
    for tracer in (early, late):
        tracer.wait_until(
            lambda: any(each["count"] == 1 for each in tracer.records("unseen")), "the count")
        assert tracer.finish() == [] and tracer.summary["verdict"] == "cannot_see"
        assert {each["reason"] for each in tracer.records("unseen")} == {"32_bit"}


@pytest.mark.long
@pytest.mark.parametrize("style, newer", [("bio", False), ("bio", True), ("ex2", True),
                                          ("threads", True)])
def test_other_ways_into_openssl(rig, style, newer):
    stacks.tls_styles(rig, style, newer and shutil.copytree(ROOT / "build/vm/openssl-3.5",
                                                            rig.dir / "lib"))
    tracer = rig.trace("--port", 443)
    with Connection() as connection:
        for status in (201, 202):
            assert connection.post(f"/pay?status={status}").status == status
    assert [record["status"] for record in tracer.finish(2)] == [201, 202]
    assert "cannot" not in tracer.stderr and "not probed" not in tracer.stderr


def spoil(rig, function):
    """A libssl in which the function begins with an instruction that takes no uprobe."""
    copy = Path(shutil.copy(rig.files.libssl, rig.dir))
    [offset] = [int(line.split()[0], 16) for line in rig.run("nm", "-D", copy).stdout.splitlines()
                if f" {function}@" in line]
    with copy.open("r+b") as file:
        file.seek(offset)
        file.write(bytes.fromhex("2e31c0c3"))  # cs xor eax, eax; ret
    return copy


@pytest.mark.parametrize("function", ["SSL_free", "SSL_write_ex"])
def test_one_function_that_cannot_be_probed_leaves_the_others(rig, function):
    spoil(rig, function)
    tracer = rig.trace_shop(env={"LD_LIBRARY_PATH": rig.dir})
    assert post().status == 200
    assert_joined(tracer.one("/callback"))
    assert f"cannot attach to {function} in" in tracer.stderr
    assert "the kernel cannot put a probe on that instruction" in tracer.stderr


@pytest.mark.parametrize("functions, kind, fields", [
    ((b"SSL_read", b"SSL_read_ex"), "unseen", {"reason": "tls_unreadable"}),
    ((b"SSL_write", b"SSL_write_ex"), "loss", {"where": "table"})])
def test_requests_through_a_function_that_is_not_probed_are_counted(rig, functions, kind, fields):
    # They still work, but their symbols say that they end before any instruction does.
    library = bytearray(rig.files.libssl.read_bytes())
    symbols = rig.run("nm", "-DS", rig.files.libssl).stdout.encode()
    for row in map(bytes.split, symbols.splitlines()):
        if row and row[-1].partition(b"@")[0] in functions:
            place = library.index(struct.pack("QQ", int(row[0], 16), int(row[1], 16)))
            struct.pack_into("Q", library, place + 8, 1)
    (rig.dir / "libssl.so.3").write_bytes(library)
    tracer = rig.trace_shop(env={"LD_LIBRARY_PATH": rig.dir})
    assert post().status == 200
    tracer.wait(1, kind, **fields)
    assert tracer.finish() == [] and "is not probed" in tracer.stderr


@pytest.mark.guest("6.1", "newest")
@pytest.mark.parametrize("version", [ssl.TLSVersion.TLSv1_2, ssl.TLSVersion.TLSv1_3])
def test_kernel_tls_and_sendfile(rig, version):
    rig.write("file", "x" * 50000)
    rig.shop()
    nginx = rig.nginx(http="ssl_conf_command Options KTLS; sendfile on;"
                      "ssl_ciphers ECDHE-ECDSA-AES128-GCM-SHA256;",
                      server=f"location /file {{ root {rig.dir}; }}")
    tracer = rig.trace("--port", 443)
    with Connection(tls=False) as connection:
        connection.handshake(context=tls_context(version))
        for _ in range(10):
            assert len(connection.post("/file", b"", method="GET").body) == 50000
        assert_stall_is_found(tracer, nginx, connection)
        counts = dict(map(str.split, Path("/proc/thread-self/net/tls_stat").open()))
    assert counts["TlsCurrTxSw"] == "1"
    assert counts["TlsCurrRxSw"] == str(int(version == ssl.TLSVersion.TLSv1_2))
    assert [(each["status"], each["outcome"]) for each in tracer.records(path="/file")] == [
        (200, "answered")] * 10
