"""Services for the callers to call, all on 127.0.0.1: peers.py CERT KEY.

    53 (UDP)    resolves N.test after N ms, and never answers for another name
    5140, 8125  take logs over TCP and statistics over UDP, and never answer
    9001        answers each line N after N ms, whatever else is open on that connection
    9003        has a full accept queue, so a connect hangs
    9443        HTTPS, which obeys `sleep`
"""
import asyncio
import contextlib
import re
import socket
import ssl
import sys

HOST = "127.0.0.1"
ADDRESS_RECORD = b"\xc0\x0c\0\1\0\1\0\0\0\0\0\4" + socket.inet_aton(HOST)


def after(ms, function, *arguments):
    asyncio.get_running_loop().call_later(int(ms) / 1000, function, *arguments)


class Resolver(asyncio.DatagramProtocol):
    def connection_made(self, transport):
        self.transport = transport

    def datagram_received(self, query, sender):
        label = query[13:13 + query[12]]
        question = query[12:query.index(b"\0", 12) + 5]
        count = int(question[-4:-2] == b"\0\1")
        head = query[:2] + b"\x81\x80\0\1" + count.to_bytes(2, "big") + bytes(4)
        if label.isdigit():
            after(label, self.transport.sendto, head + question + ADDRESS_RECORD * count, sender)


async def take_logs(reader, writer):
    await reader.read()
    writer.close()


async def answer_lines(reader, writer):
    async for line in reader:
        after(line, writer.write, b"done\n")
    writer.close()


async def answer_https(reader, writer):
    with contextlib.suppress(OSError, EOFError):
        while head := await reader.readuntil(b"\r\n\r\n"):
            after(re.findall(rb"sleep=(\d+)", head)[0], writer.write,
                  b"HTTP/1.1 200 OK\r\nContent-Length: 7\r\n\r\nsuccess")
    writer.close()


async def serve(cert, key):
    loop = asyncio.get_running_loop()
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(cert, key)
    await loop.create_datagram_endpoint(Resolver, (HOST, 53))
    await loop.create_datagram_endpoint(asyncio.DatagramProtocol, (HOST, 8125))
    await asyncio.start_server(take_logs, HOST, 5140)
    await asyncio.start_server(answer_lines, HOST, 9001)
    with socket.create_server((HOST, 9003), backlog=0), socket.create_connection((HOST, 9003)):
        await (await asyncio.start_server(answer_https, HOST, 9443, ssl=tls)).serve_forever()


asyncio.run(serve(*sys.argv[1:]))
