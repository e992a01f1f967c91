"""Apps that call other services, on port 8080, and those services.

A request's `do` says what its handler calls: tests/receivers/caller.js lists the steps.
"""
import itertools
import socket
import threading

from . import current, stacks
from .files import RECEIVERS

PORT = 8080
# resolv.conf and nsswitch.conf are replaced in the app's own mount namespace.
WITH_RESOLVER = 'mount --bind "$0" /etc/resolv.conf && mount --bind "$1" /etc/nsswitch.conf ' \
                '&& shift && exec "$@"'


def peers(rig):
    """Those of tests/receivers/peers.py, and an HTTP service on port 9000."""
    rig.shop(listen=9000, threads=32)
    return rig.spawn("/usr/bin/python3", RECEIVERS / "peers.py", rig.files.cert,
                     rig.files.key).wait_listening(9443)


def redis(rig, *flags):
    return rig.spawn("/usr/bin/redis-server", "--bind", "127.0.0.1", "--save", "",
                     *flags).wait_listening(6379)


def publish(rig, cleanup, every_s):
    """Publishes to Redis's channel `news`, until `cleanup`, an ExitStack, is left."""
    leaving = threading.Event()

    def run():
        with socket.create_connection(("127.0.0.1", 6379)) as connection:
            for _ in itertools.takewhile(lambda _: not leaving.wait(every_s), range(10000)):
                connection.sendall(b"PUBLISH news paid\r\n")
                connection.recv(64)
    cleanup.callback(rig.background(run).result)
    cleanup.callback(leaving.set)


def node(rig, *backgrounds, port=PORT, **env):
    return rig.spawn(rig.files.private("/usr/bin/node"), RECEIVERS / "caller.js", port,
                     *backgrounds, env=env).wait_listening(port)


def fastapi(rig, pool=12):
    return rig.spawn("/usr/bin/python3", "-B", "-m", "uvicorn", "--app-dir", RECEIVERS,
                     "--no-access-log", "--port", PORT, "caller_fastapi:app",
                     env={"POOL": pool}).wait_listening(PORT)


def go(rig, pool=16):
    return rig.spawn(rig.files.receiver("caller-go"), PORT, pool).wait_listening(PORT)


def java(rig, threads=16, program="java"):
    return rig.spawn(program, *stacks.QUICK_JVM, "-XX:+UseSerialGC",
                     "-Dsun.net.httpserver.nodelay=true", "-cp", rig.files.classes("Caller"),
                     "Caller", PORT, threads).wait_listening(PORT)


def java_virtual(rig):
    return java(rig, "virtual", current.java_program(rig))


def php(rig, workers=12):
    """PHP-FPM, whose resolver is that of peers(), and which gives up on it after a second."""
    config = rig.write("php-fpm.conf", stacks.PHP_FPM_CONFIG.format(
        folder=rig.dir, listen=stacks.address(PORT), workers=workers, max_requests=0))
    return rig.spawn(
        "unshare", "--mount", "sh", "-c", WITH_RESOLVER,
        rig.write("resolv.conf", "nameserver 127.0.0.1\nsearch .\noptions timeout:1 attempts:1\n"),
        rig.write("nsswitch.conf", "passwd: files\ngroup: files\nhosts: dns\n"),
        rig.files.private("/usr/sbin/php-fpm8.2"), "--nodaemonize", "--force-stderr",
        "--allow-to-run-as-root", "-n", "-d", "extension=curl", "-d",
        f"auto_prepend_file={RECEIVERS}/caller.php", "--fpm-config", config).wait_listening(PORT)
