"""Connections that stay open and silent, for scripts/bench.

held.py serve PORT        an app that begins an event stream for each GET, and answers no POST
held.py KIND PORT COUNT   opens them over TLS, and prints "ready"; KINDS has the kinds
"""
import resource
import socket
import ssl
import sys
import time

import h2.connection

EVENT = b"data: hello\n\n"
STREAM = (b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\nTransfer-Encoding: chunked\r\n"
          b"\r\n%x\r\n%s\r\n" % (len(EVENT), EVENT))
POST = (b"POST /held/notify HTTP/1.1\r\nHost: shop\r\nContent-Type: application/json\r\n"
        b"Stripe-Signature: t=1,v1=5a\r\nContent-Length: %d\r\n\r\n%s")


def stream(peer, _):
    peer.sendall(b"GET /held/events HTTP/1.1\r\nHost: shop\r\nAccept: text/event-stream\r\n\r\n")
    assert peer.recv(4096).startswith(b"HTTP/1.1 200")


def idle_http2(peer, number):
    client = h2.connection.H2Connection()
    client.initiate_connection()
    client.send_headers(1, [
        (":method", "GET"), (":scheme", "https"), (":authority", "shop"), (":path", "/page"),
        ("user-agent", "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0"),
        ("accept-language", "en-US,en;q=0.5"), ("cookie", f"basket={number:064}")], end_stream=True)
    while client.open_outbound_streams:
        peer.sendall(client.data_to_send())
        client.receive_data(peer.recv(4096))


def stalled_upload(peer, number):
    peer.sendall(POST % (100_000, b'{"id":"evt_u%d","text":"%s' % (number, b"x" * 60_000)))


def hanging_callback(peer, number):
    body = b'{"id":"evt_h%d","object":"event","type":"payment_intent.succeeded"}' % number
    peer.sendall(POST % (len(body), body))


KINDS = {"streams": stream, "http2": idle_http2, "uploads": stalled_upload,
         "callbacks": hanging_callback}


def serve(port):
    listener, held = socket.create_server(("127.0.0.1", port), backlog=4096), []
    while True:
        held.append(listener.accept()[0])
        if held[-1].recv(4096).startswith(b"GET "):
            held[-1].sendall(STREAM)


def hold(kind, port, count):
    context, held = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), []
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2" if kind == "http2" else "http/1.1"])
    for number in range(count):
        peer = socket.create_connection(("127.0.0.1", port), 60)
        peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        held.append(context.wrap_socket(peer))
        KINDS[kind](held[-1], number)
    print("ready", flush=True)
    time.sleep(3600)


most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
resource.setrlimit(resource.RLIMIT_NOFILE, (most, most))
if sys.argv[1] == "serve":
    serve(int(sys.argv[2]))
else:
    hold(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
