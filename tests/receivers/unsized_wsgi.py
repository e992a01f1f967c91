"""A WSGI receiver whose answers declare no length, and so end only with the close.

It obeys `sleep` and `status` as shop.c does. With `unread=1` it leaves the body unread, and with
`linger=MS` it works on for that long between its last write and the close.
"""
import time
from urllib.parse import parse_qsl


def application(environ, start_response):
    orders = dict(parse_qsl(environ["QUERY_STRING"]))
    if "unread" not in orders:
        environ["wsgi.input"].read()
    time.sleep(int(orders.get("sleep", 0)) / 1000)
    start_response(f"{orders.get('status', 200)} Shop", [("Content-Type", "text/plain")])
    yield b"success"
    time.sleep(int(orders.get("linger", 0)) / 1000)
