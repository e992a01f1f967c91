"""Stands in for a container engine's relay: relay.py NAME PORT HOST:PORT [WORDS...] [-- COMMAND...]

It takes the process name NAME, and passes connections on. WORDS are only there to be seen in its
command line. COMMAND is started as its child. After the word --stray comes a network namespace,
which its first thread enters for good.
"""
import ctypes
import socket
import subprocess
import sys
import threading
from pathlib import Path


def pump(source, sink):
    while data := source.recv(65536):
        sink.sendall(data)
    sink.shutdown(socket.SHUT_WR)


def serve():
    while True:
        outer, _ = listener.accept()
        inner = socket.create_connection((host, int(inner_port)))
        for ends in (outer, inner), (inner, outer):
            threading.Thread(target=pump, args=ends, daemon=True).start()


name, port, upstream, *words = sys.argv[1:]
host, inner_port = upstream.split(":")
Path("/proc/self/comm").write_text(name)
listener = socket.create_server(("0.0.0.0", int(port)))
if "--" in words:
    subprocess.Popen(words[words.index("--") + 1:])
if "--stray" in words:
    threading.Thread(target=serve).start()
    with open(words[words.index("--stray") + 1]) as netns:
        assert ctypes.CDLL(None).setns(netns.fileno(), 0) == 0
    threading.Event().wait()
serve()
