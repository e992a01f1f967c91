"""Real servers, a sender and the real tracer, in a network namespace for each test.

    from harness import DELAY_MS, assert_delay, post

    def test_slow_handler(rig):
        shop = rig.shop()                       # 127.0.0.1:8080
        rig.nginx()                             # TLS on 443, proxying to 8080
        tracer = rig.trace("--port", 443, "--entry", shop.entry)
        assert post(f"/pay?sleep={DELAY_MS}").status == 200
        [record] = tracer.finish(1)             # wait for 1 callback, stop, check, return all
        assert_delay(record, "handler")

The `rig` fixture moves the test's thread into a new network namespace, which the threads and
processes that it starts inherit. So every port is free, and no other test's traffic is seen.
When the test ends its processes are killed and `rig.dir` is removed; if it failed, their output
is in the report.

| Module     | Holds                                                                       |
|------------|-----------------------------------------------------------------------------|
| rig.py     | Rig: spawn(), run(), hooklag(), shop(), nginx(), trace(), background()      |
| process.py | Process: wait_listening(), children(), paused(), stop(); wait_for()         |
| network.py | wait_accepted(), wait_unread(), wait_connecting(): the state of sockets     |
| files.py   | rig.files: certificates, private copies of binaries, built receivers        |
| sender.py  | post(); request() and Connection, for raw bytes, keep-alive and TLS in steps|
| tracer.py  | Tracer: wait(), records(), stop(), finish(); assert_delay()                 |

Imported by name: stacks (Debian's proxies, app servers and PostgreSQL), current (newer Node, Go and
JDK, and Traefik), crowd (concurrent senders), http2, container (namespaces, nftables), cgroup (CPU
weights and quotas), far_host (an upstream on another host), empty_root (the static program in a
chroot), browser (Chromium), dns (a name server), hangs (callbacks that wait for a row lock), tmux
(a terminal, for `top`) and engines (real Docker and Podman, in a guest).

tests/receivers/shop.c lists what a request can tell the shop to do. Marks are in pytest.ini.

A uprobe lands in every process that maps the file. So spawn() points servers at a private libssl,
and any other binary that may be probed must be started from rig.files.private(PATH).
"""
from .files import HOOKLAG, RECEIVERS, ROOT, Files
from .network import wait_accepted, wait_connecting, wait_unread
from .process import GUEST, IN_GUEST, TIMEOUT_S, Process, wait_for
from .rig import Rig
from .sender import BODY, Connection, Response, chunked, post, request
from .tracer import (DELAY_MS, DELAY_S, HOLD_MS, Tracer, assert_delay, assert_fields, assert_joined,
                     seconds)

__all__ = [
    "BODY", "Connection", "DELAY_MS", "DELAY_S", "Files", "GUEST", "HOLD_MS", "HOOKLAG",
    "IN_GUEST", "Process", "RECEIVERS", "ROOT", "Response", "Rig", "TIMEOUT_S", "Tracer",
    "assert_delay", "assert_fields", "assert_joined", "chunked", "post", "request", "seconds",
    "wait_accepted", "wait_connecting", "wait_for", "wait_unread",
]
