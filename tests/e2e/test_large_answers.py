"""The body of a large answer is not copied past the part that an acknowledgement is read from.

The collector is paused while the answers pass, so its hints can play no part.
"""
import json
import random

import pytest
from harness import Connection, assert_fields, assert_joined, request
from harness.http2 import Http2Connection
from test_not_copied import ring_bytes

BODY = b"<start>".ljust(5000, b".") + b"<middle>".ljust(40_000, b".") + b"<end>"
# Alipay's notice is acknowledged only by a body that says "success".
NOTICE = (b"notify_id=n%d&notify_type=trade_status_sync&notify_time=2026-01-01+10:00:00"
          b"&trade_no=1&out_trade_no=2&trade_status=TRADE_SUCCESS&sign_type=RSA2&sign=x")
FORM = {"Content-Type": "application/x-www-form-urlencoded"}

# Answers each read of a connection with the next list of writes in its file.
SCRIPTED = """
import json, socket, sys
peer = socket.create_server(("127.0.0.1", 8080)).accept()[0]
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
for writes in json.load(open(sys.argv[1])):
    peer.recv(65536)
    for pieces in writes:
        peer.sendmsg([bytes.fromhex(piece) for piece in pieces])
peer.recv(1)
"""


def script(rig, *turns):
    """Each turn is a list of writes, and each write a list of pieces."""
    path = rig.write("script.json", json.dumps(
        [[[piece.hex() for piece in pieces] for pieces in writes] for writes in turns]))
    rig.spawn("/usr/bin/python3", "-c", SCRIPTED, path).wait_listening(8080)


def receive(connection, count):
    while count > 0:
        count -= len(connection.recv())


def copied_marks(tracer):
    ring = ring_bytes(tracer)
    return [mark for mark in ("start", "middle", "end") if f"<{mark}>".encode() in ring]


def assert_no_loss(tracer):
    tracer.finish()
    assert not tracer.records("loss")


def test_files_by_both_versions_of_http(rig):
    rig.shop()
    (rig.dir / "file").write_bytes(BODY)
    rig.nginx(listen="443 ssl http2", server=f"location /file {{ root {rig.dir}; }}")
    tracer = rig.trace("--port", 443)
    with Connection() as first, Http2Connection() as second, tracer.paused():
        for number, connection in enumerate([first, second]):
            connection.post("/file", b"", method="GET")
            connection.post(f"/long/{number}?size=20000", NOTICE % number, FORM)
            connection.post(f"/short/{number}", NOTICE % number, FORM)
    assert [each["status"] for each in tracer.wait(2, path="/file")] == [200, 200]
    for number in range(2):
        assert_joined(tracer.one(f"/long/{number}"), provider="alipay", acked=False)
        assert_joined(tracer.one(f"/short/{number}"), provider="alipay", acked=True)
    assert copied_marks(tracer) == ["start"]
    assert_no_loss(tracer)


@pytest.mark.vm
def test_only_a_declared_length_is_trusted(rig):
    def answer(*lines, body=BODY, status="200 OK"):
        return "\r\n".join([f"HTTP/1.1 {status}", *lines, "", ""]).encode() + body

    size = len(BODY)
    answers = [
        answer(f"content-LENGTH: {size}"),
        answer("X-Note: " + "x" * 70 + "Content-Length: 900000", f"Content-Length: {size}"),
        answer("X-Content-Length: 900000", f"Content-Length:   {size}"),
        answer("Content-Length: 900000", "Transfer-Encoding: chunked",
               body=b"%x\r\n%s\r\n0\r\n\r\n" % (size, BODY)),
        answer("Cookie: " + "x" * 3000, f"Content-Length: {size}"),
        answer("Content-Length: 900000", "X-Padding: " + "x" * 4000, body=b"",
               status="304 Not Modified"),
        answer(f"Content-Length: {size}", status="206 Partial Content")]
    # A pipelined request is answered in the same write, just past the end of the body.
    short = answer("Content-Length: 2", body=b"ok", status="202 Accepted")
    script(rig, *([[each + short]] for each in answers))
    tracer = rig.trace("--port", 8080)
    with Connection(8080) as connection, tracer.paused():
        for number, each in enumerate(answers):
            connection.send(request(f"/large/{number}") + request(f"/short/{number}"))
            receive(connection, len(each + short))
    for number, each in enumerate(answers):
        assert_fields(tracer.one(f"/large/{number}"), outcome="answered", status=int(each[9:12]))
        assert_fields(tracer.one(f"/short/{number}"), outcome="answered", status=202)
    assert_no_loss(tracer)


@pytest.mark.vm
def test_header_lines_of_every_length(rig):
    """A head is read in blocks, so a line's end or a length's look-alike falls at every place."""
    answers = [f"HTTP/1.1 200 OK\r\nA: {'x' * count}Content-Length: 900000\r\nB:{'y' * count}\r\n"
               f"Content-Length: {len(BODY)}\r\n\r\n".encode() + BODY for count in range(100)]
    script(rig, *([[each]] for each in answers))
    tracer = rig.trace("--port", 8080)
    with Connection(8080) as connection, tracer.paused():
        for each in answers:
            connection.send(request("/large"))
            receive(connection, len(each))
    assert [each["status"] for each in tracer.wait(len(answers))] == [200] * len(answers)
    assert copied_marks(tracer) == ["start"]
    assert_no_loss(tracer)


def frame(kind, flags, stream, content):
    return len(content).to_bytes(3, "big") + bytes([kind, flags, 0, 0, 0, stream]) + content


@pytest.mark.vm
def test_frames_that_are_cut_anywhere(rig):
    data, headers, end_stream, end_headers, padded = 0, 1, 1, 4, 8
    chance, streams = random.Random(17), range(1, 25, 2)
    asked = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n" + b"".join(
        frame(headers, end_stream | end_headers, each, b"\x82\x86\x84") for each in streams)
    frames = [frame(headers, end_headers, each, b"\x88") for each in streams]
    for flags, content in [(0, b"<start>".ljust(5000)), (padded, b"\4".ljust(5000)),
                           (0, b" " * 5000), (0, b"few"), (end_stream, b" " * 4096)]:
        frames += [frame(data, flags, each, content) for each in streams]
    frames.insert(-20, frame(data, 0, 1, b"<middle>".ljust(9000)))
    # All but that one are cut in or near their header, by the end of a write or of a piece.
    writes = [[b""]]
    for each in frames:
        cut = 20 if b"<middle>" in each else chance.randrange(13)
        writes[-1][-1] += each[:cut]
        (writes[-1].append if chance.random() < 0.5 else
         lambda rest: writes.append([rest]))(each[cut:])
    script(rig, writes)
    tracer = rig.trace("--port", 8080)
    with Connection(8080) as connection, tracer.paused():
        connection.send(asked)
        receive(connection, sum(map(len, frames)))
    for record in tracer.wait(len(streams)):
        assert_fields(record, protocol="HTTP/2", outcome="answered", status=200)
    assert copied_marks(tracer) == ["start"]
    assert_no_loss(tracer)
