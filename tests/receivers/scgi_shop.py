"""An SCGI receiver: scgi_shop.py PORT_OR_PATH WORKERS. It obeys `sleep` and `status`."""
import os
import socket
import sys
import time
from urllib.parse import parse_qsl


def read_request(stream):
    size = b"".join(iter(lambda: stream.read(1) or b":", b":"))
    if not size:
        return None
    fields = stream.read(int(size) + 1)[:-2].decode("latin-1").split("\0")
    variables = dict(zip(fields[::2], fields[1::2]))
    stream.read(int(variables["CONTENT_LENGTH"]))
    return variables


def serve(connection):
    with connection, connection.makefile("rb") as stream:
        if variables := read_request(stream):
            orders = dict(parse_qsl(variables["QUERY_STRING"]))
            time.sleep(int(orders.get("sleep", 0)) / 1000)
            connection.sendall(b"Status: %s OK\r\nContent-Type: text/plain\r\n\r\nsuccess"
                               % orders.get("status", "200").encode())


place, workers = sys.argv[1], int(sys.argv[2])
listener = (socket.create_server(("127.0.0.1", int(place))) if place.isdigit()
            else socket.create_server(place, family=socket.AF_UNIX))
for _ in range(workers - 1):
    if not os.fork():
        break
while True:
    try:
        serve(listener.accept()[0])
    except ConnectionError:
        pass
