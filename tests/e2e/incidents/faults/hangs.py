"""Callbacks hang, and still do when the trace ends. The running verdict must name the cause."""
import time

from harness import callers, hangs, post, stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe
from ..visitors import Visit

HANG = {"delay_ms": 60000, "required": True}
ROW_LOCK = {"evidence": ["5432", "PostgreSQL"], "running": ["5432", "PostgreSQL"], **HANG}
FOREVER_MS = 50000


def lock_the_row(scene, start_app, proxy=sites.nginx, count=5, **orders):
    lock = scene.cleanup.enter_context(hangs.row_lock(scene.rig, ""))
    start_app(scene.rig)
    proxy(scene.rig)
    scene.trace()
    scene.deliver_many(stripe, 4, **orders)
    if scene.faulty:
        lock.hang(0)
    scene.hang(stripe, count, **orders)


@incident("handler_downstream", **ROW_LOCK)
def row_lock_hangs_gunicorn(scene):
    """Five of gunicorn's threads wait for a locked row."""
    lock_the_row(scene, lambda rig: stacks.gunicorn_gthread(rig, 8080, sites.WORKERS), query=0)


@incident("handler_downstream", vaguer=["handler_slow"], **ROW_LOCK)
def row_lock_hangs_node(scene):
    """Five callbacks in Node, behind Caddy, wait for a locked row."""
    lock_the_row(scene, lambda rig: callers.node(rig, "pool:8"), sites.caddy, do="query:0")


@incident("handler_downstream", vaguer=["handler_slow"], **ROW_LOCK)
def row_lock_hangs_fastapi(scene):
    """Five callbacks in FastAPI, behind HAProxy, wait for a locked row through asyncpg."""
    lock_the_row(scene, callers.fastapi, sites.haproxy, do="query:0")


@incident("app_queue", also=["handler_downstream"], **HANG)
def row_lock_exhausts_gunicorn(scene):
    """Four workers wait for a locked row, and more callbacks queue behind them."""
    lock_the_row(scene, lambda rig: stacks.gunicorn_sync(rig, 8080, 5), count=20, query=0)


@incident("handler_downstream", vaguer=["handler_slow"], **ROW_LOCK)
def row_lock_exhausts_a_pool(scene):
    """Both of Node's connections wait for a locked row, and ten more callbacks wait for those."""
    lock_the_row(scene, lambda rig: callers.node(rig, "pool:2", POOL=2), count=12, do="query:0")


@incident("app_queue", also=["handler_downstream"], running=["PostgreSQL"], **HANG)
def row_lock_outlasts_its_senders(scene):
    """The workers still wait for a locked row after their senders have left, and others queue."""
    lock = scene.cleanup.enter_context(hangs.row_lock(scene.rig, "query=0"))
    sites.serve(scene.rig, sites.nginx, stacks.gunicorn_sync, workers=scene.fault(5, 12))
    scene.trace()
    if scene.faulty:
        lock.hang(4)
        time.sleep(0.3)
        for sender in lock.senders:
            sender.close()
    scene.all_arrive = False
    scene.hang(stripe, 12, query=0)


def call_a_dead_peer(scene, start_app, app=None):
    peer = scene.rig.shop(listen=9000, threads=32)
    start_app(scene.rig)
    sites.nginx(scene.rig, app)
    for _ in range(3):  # the first calls of a JVM are slow
        post("/?do=api:1")
    scene.trace()
    scene.deliver_many(stripe, 4, do="api:1")
    if scene.faulty:
        scene.cleanup.enter_context(peer.paused())
    scene.hang(stripe, 5, do="api:1")


DEAD_PEER = {"evidence": ["9000"], "running": ["9000"], **HANG}


@incident("handler_downstream", vaguer=["handler_slow"], **DEAD_PEER)
def dead_peer_hangs_go(scene):
    """Go's handlers wait for an HTTP service that is stopped."""
    call_a_dead_peer(scene, callers.go)


@incident("handler_downstream", vaguer=["handler_blocked"], **DEAD_PEER)
def dead_peer_hangs_java(scene):
    """Java's handlers wait in HttpClient for a service that is stopped."""
    call_a_dead_peer(scene, callers.java)


@incident("handler_downstream", **DEAD_PEER)
def dead_peer_hangs_php(scene):
    """PHP's curl waits for a service that is stopped."""
    call_a_dead_peer(scene, callers.php, stacks.php_fpm)


def exhaust_the_workers(scene, proxy, app):
    sites.serve(scene.rig, proxy, app, workers=scene.fault(4, 16))
    scene.trace()
    scene.deliver_many(stripe, 4)
    scene.export(FOREVER_MS, 4)
    scene.hang(stripe, 5)


EXHAUSTED = {"evidence": ["/admin/export"], "running": ["/admin/export"], **HANG}


@incident("app_queue", **EXHAUSTED)
def exports_exhaust_php(scene):
    """Pages that never end hold all of PHP-FPM's workers."""
    exhaust_the_workers(scene, sites.nginx, stacks.php_fpm)


@incident("app_queue", **EXHAUSTED)
def exports_exhaust_gunicorn(scene):
    """Pages that never end hold all of gunicorn's workers, behind HAProxy."""
    exhaust_the_workers(scene, sites.haproxy, stacks.gunicorn_sync)


@incident("healthy", required=True)
def long_polls_before_the_first_callback(scene):
    """Callbacks are fine, and browsers hold long polls open from before the first one."""
    sites.serve(scene.rig, sites.nginx, stacks.node)
    scene.trace()
    for visit in Visit("/poll?sleep=2600"), Visit("/socket.io/?sleep=2600", body="42"):
        for _ in range(scene.fault(4, 0)):
            scene.visitors.keep_visiting([visit])
    time.sleep(6)
    scene.deliver_many(stripe)
