"""odd_calls.py STYLE PORT: a receiver that uses a socket in an unusual way.

    messages   recvmmsg and sendmmsg, in several messages each
    mptcp      listens with MPTCP
    chunks     sends its answer's chunks, and their framing, from a file

It takes `sleep=MS` before it answers. A request must come in one piece.
"""
import ctypes
import re
import socket
import struct
import sys
import tempfile
import time

MSG_WAITFORONE = 0x10000
ANSWER = b"HTTP/1.1 201 Odd\r\nContent-Length: 7\r\n\r\nsuccess"
libc = ctypes.CDLL(None)


def move_messages(call, client, pieces, *flags):
    buffers = [ctypes.create_string_buffer(piece, len(piece)) for piece in pieces]
    iovecs = [(ctypes.c_size_t * 2)(ctypes.addressof(each), len(each)) for each in buffers]
    headers = ctypes.create_string_buffer(
        b"".join(struct.pack("16xQQ32x", ctypes.addressof(each), 1) for each in iovecs))
    count = call(client.fileno(), headers, len(pieces), *flags)
    return b"".join(buffers[i].raw[:struct.unpack_from("I", headers, 64 * i + 56)[0]]
                    for i in range(count))


def receive(client):
    if style == "messages":
        return move_messages(libc.recvmmsg, client, [bytes(9), bytes(20), bytes(4096)],
                             MSG_WAITFORONE, None)
    return client.recv(4096)


def answer(client):
    if style == "messages":
        move_messages(libc.sendmmsg, client, [ANSWER[:10], ANSWER[10:30], ANSWER[30:]], 0)
    elif style == "chunks":
        with tempfile.TemporaryFile(buffering=0) as file:
            client.sendall(b"HTTP/1.1 201 Odd\r\nTransfer-Encoding: chunked\r\n\r\n")
            file.write(b"7\r\nsuccess\r\n0\r\n\r\n")
            file.seek(0)
            client.sendfile(file)
    else:
        client.sendall(ANSWER)


style, port = sys.argv[1], int(sys.argv[2])
server = socket.socket(proto=socket.IPPROTO_MPTCP if style == "mptcp" else 0)
server.bind(("0.0.0.0", port))
server.listen()
while True:
    with server.accept()[0] as client:
        while request := receive(client):
            time.sleep(sum(map(int, re.findall(rb"sleep=(\d+)", request))) / 1000)
            answer(client)
