"""A WSGI receiver, which obeys `sleep`, `burn`, `call` and `status` as shop.c does.

It obeys `stream` as shop.php does. With `query=MS`, it waits that long for the PostgreSQL on port
5432.
"""
import contextlib
import socket
import sys
import time
from urllib.parse import parse_qsl


def events():
    while True:
        yield b"data: tick\n\n"
        time.sleep(0.2)


def query(seconds):
    import psycopg2  # here, since the arm64 guest lacks it
    with contextlib.closing(psycopg2.connect(
            "host=127.0.0.1 user=shop dbname=postgres sslmode=disable gssencmode=disable")) as db:
        db.cursor().execute("SELECT pg_sleep(%s)", [seconds])


def work(burn=0, call=0, call_sleep=0, **_):
    end = time.thread_time() + int(burn) / 1000
    while time.thread_time() < end:
        pass
    if call:
        with socket.create_connection(("127.0.0.1", int(call))) as peer:
            peer.sendall(f"GET /?sleep={call_sleep} HTTP/1.1\r\nHost: peer\r\n\r\n".encode())
            peer.recv(4096)


def application(environ, start_response):
    orders = dict(parse_qsl(environ["QUERY_STRING"]))
    environ["wsgi.input"].read()
    print("handling", environ["PATH_INFO"], file=sys.stderr, flush=True)
    if "stream" in orders:
        start_response("200 Shop", [("Content-Type", "text/event-stream"),
                                    ("X-Accel-Buffering", "no")])
        return events()
    time.sleep(int(orders.get("sleep", 0)) / 1000)
    work(**orders)
    if "query" in orders:
        query(int(orders["query"]) / 1000)
    start_response(f"{orders.get('status', 200)} Shop", [("Content-Length", "7")])
    return [b"success"]
