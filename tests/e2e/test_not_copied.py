"""What a traced proxy sends to another service never enters the ring buffer."""
import contextlib
from pathlib import Path

from harness import Connection, assert_joined, post, stacks

# Each starts as uwsgi, AJP, FastCGI or HTTP does, for as long as its own protocol allows.
FIRST_BYTES = {
    "postgresql": b"\0\0\1\0\0\3\0\0user\0",
    "mysql": b"\1\1\0\1\x8d\xa6\xff\1\0\0\0\1\xff" + bytes(23),
    "mongodb": b"\0\1\0\0\x0c\0AB\0\0\0\0\xdd\7\0\0",
    "kafka": b"\0\0\1\0\0\x12\0\3\0\0\0\1\0\7",
    "dns": b"\x12\x34\1\0\0\1\0\0\0\0\0\0\x0a",
    "dns-tcp": b"\0\x1b\7\0\1\0\0\1\0\0\0\0\0\0\x0a",
    "memcached": b"set ",
    "redis": b"GET ",
}
RELAY = """
listen relay
    mode tcp
    bind 127.0.0.1:6000
    server only 127.0.0.1:6001
"""
# It reads a binary header by itself, as MySQL and Kafka do.
SERVICE = """
import socket
listener = socket.create_server(("127.0.0.1", 6001))
while True:
    with listener.accept()[0] as peer:
        is_binary = peer.recv(1, socket.MSG_PEEK) < b" "
        peer.sendall((peer.recv(4) if is_binary else b"") + peer.recv(4096))
"""


def ring_bytes(tracer):
    """The start of each BPF map that hooklag's processes have in their memory."""
    found = b""
    for pid in tracer.pid, *tracer.children():
        with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
            for line in Path(f"/proc/{pid}/maps").read_text().splitlines():
                if line.endswith("bpf-map"):
                    start, end = (int(word, 16) for word in line.split()[0].split("-"))
                    memory.seek(start)
                    with contextlib.suppress(OSError):
                        found += memory.read(min(end - start, 1 << 20))
    return found


def test_only_known_protocols_are_copied(rig):
    rig.shop()
    rig.spawn("/usr/bin/python3", "-c", SERVICE).wait_listening(6001)
    stacks.haproxy(rig, sections=RELAY)
    tracer = rig.trace("--port", 443)
    post()
    for name, start in (FIRST_BYTES | {"uwsgi": b"\0\x40\0\0\x0c\0QUERY_STRING\x20\0"}).items():
        with Connection(6000) as connection:
            connection.send(start + f"mark-{name};".encode())
            assert connection.recv()
    post()
    tracer.wait(2)
    ring = ring_bytes(tracer)
    assert b"mark-uwsgi;" in ring
    assert [name for name in FIRST_BYTES if f"mark-{name};".encode() in ring] == []


def test_a_socket_that_was_off_the_path_is_taken_up_with_its_proxy(rig):
    shop = rig.shop()
    rig.nginx('proxy_pass http://app; proxy_http_version 1.1; proxy_set_header Connection "";',
              listen=["443 ssl", 80], http="upstream app { server 127.0.0.1:8080; keepalive 1; }")
    post("/opens", port=80)
    tracer = rig.trace("--port", 443, "--entry", shop.entry)
    for _ in range(2):
        post("/mark-other-port", port=80)
    post("/traced")
    [record] = tracer.wait()
    assert_joined(record, path="/traced")
    assert record["hops"][-1]["reused"] is not False
    assert b"mark-other-port" not in ring_bytes(tracer)
