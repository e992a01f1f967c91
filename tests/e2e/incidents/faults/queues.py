"""Callbacks queue inside the app, on an event loop or for a pool; or only seem to."""
import functools
import time

from harness import queueing, stacks
from harness.container import Container

from .. import sites
from ..catalogue import incident
from ..providers import stripe
from ..visitors import Visit

BLAMED = r"(held|behind|blocked)[^.;]* "  # and then a path
BYSTANDERS = [BLAMED + "/(webhooks|events|product|cart|health)"]
BLOCKED = {"evidence": ["/admin/report"], "never": BYSTANDERS, "delay_ms": 3000, "required": True}
QUEUED = {"evidence": ["/admin/export"], "never": BYSTANDERS, "delay_ms": 2500, "required": True}
NOT_HELD = {"never": [BLAMED + "/"], "delay_ms": 900, "required": True}


def open_loop(scene, proxy, loop):
    scene.rig.shop(listen=9000, threads=16)
    sites.serve(scene.rig, proxy, loop)
    scene.trace()


def block_the_loop(scene, proxy, loop, steps, pause_s=0.15):
    open_loop(scene, proxy, loop)
    scene.visitors.keep_visiting([Visit("/admin/report?" + steps.format(scene.fault(900, 1)))],
                                 "127.0.2.4", pause_s)
    scene.deliver_many(stripe, 12, 0.25, ask=100)


@incident("app_queue", **BLOCKED)
def report_blocks_node(scene):
    """Node's loop waits in execSync for one path, while callbacks await a query."""
    block_the_loop(scene, sites.nginx, queueing.node_loop, "sync={}")


@incident("app_queue", **BLOCKED)
def report_blocks_node_between_queries(scene):
    """One path blocks Node's loop between two queries of its own, while callbacks await theirs."""
    block_the_loop(scene, sites.caddy, queueing.node_loop, "ask=50&block={}&ask=10")


@incident("app_queue", **BLOCKED)
def report_blocks_uvicorn(scene):
    """One coroutine makes a synchronous call after an await, while callbacks await a query."""
    block_the_loop(scene, sites.haproxy, queueing.asyncio_loop, "sleep=20&sync={}")


@incident("app_queue", **BLOCKED)
def reports_never_let_uvicorn_rest(scene):
    """One path blocks asyncio's loop again as soon as it has been answered."""
    block_the_loop(scene, sites.haproxy, queueing.asyncio_loop, "block={}", scene.fault(0, 0.1))


def run_a_job(scene, proxy, loop):
    open_loop(scene, proxy, loop)
    scene.visitors.visit([Visit(f"/admin/start?job={scene.fault(900, 6)}")])
    scene.deliver_many(stripe, 12, 0.3, ask=100)


@incident("app_queue", **NOT_HELD | {"delay_ms": 2000})
def timer_job_blocks_node(scene):
    """A timer's job, which is no request's, blocks Node's loop."""
    run_a_job(scene, sites.haproxy, queueing.node_loop)


@incident("app_queue", **NOT_HELD | {"delay_ms": 2000})
def timer_job_blocks_uvicorn(scene):
    """A timer's job, which is no request's, blocks asyncio's loop."""
    run_a_job(scene, sites.nginx, queueing.asyncio_loop)


@incident("handler_blocked", **NOT_HELD)
def callback_blocks_its_own_loop(scene):
    """Each callback blocks Node's loop for 600 ms, and no other callback waits meanwhile."""
    open_loop(scene, sites.nginx, queueing.node_loop)
    for _ in range(6):
        scene.deliver_many(stripe, 1, scene.fault(0.8, 0.1), block=scene.fault(600, 1))


def keep_connections(scene, app, workers):
    """nginx then has enough idle connections to the app for every request that follows."""
    app(scene.rig, 8080, workers)
    sites.nginx(scene.rig, upstream="app",
                http=f"upstream app {{ server {sites.APP}; keepalive 64; }}",
                server='proxy_http_version 1.1; proxy_set_header Connection "";')
    scene.trace()
    scene.spread(lambda: scene.visitors.visit([Visit("/catalogue?sleep=30")]), 32, 0)
    time.sleep(0.5)


def fill_the_pool(scene, app):
    keep_connections(scene, app, scene.fault(6, 32))
    scene.export(2000, 6)
    scene.deliver_many(stripe, gap_s=0.04)


@incident("app_queue", **QUEUED)
def exports_hold_puma_threads(scene):
    """Puma reads callbacks from kept connections at once, and slow pages hold all its threads."""
    fill_the_pool(scene, stacks.puma)


@incident("app_queue", **QUEUED)
def exports_hold_waitress_threads(scene):
    """waitress reads callbacks at once, and slow pages hold all its threads."""
    fill_the_pool(scene, queueing.waitress)


@incident("app_queue", **QUEUED)
def exports_hold_a_java_executor(scene):
    """A Java selector reads callbacks at once, and slow pages hold all its executor's threads."""
    fill_the_pool(scene, queueing.java_selector)


def sleep_beside_others(scene, app):
    keep_connections(scene, app, 32)
    scene.export(1000, 2)
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


@incident("handler_slow", **NOT_HELD)
def slow_handler_in_a_free_pool(scene):
    """waitress's handler sleeps for 800 ms, on threads that have served others before."""
    sleep_beside_others(scene, queueing.waitress)


@incident("handler_slow", **NOT_HELD)
def slow_handler_behind_fastapi_s_loop(scene):
    """A handler in FastAPI's pool sleeps for 800 ms, and the loop writes every answer."""
    sleep_beside_others(scene, stacks.uvicorn_threads)


@incident("handler_slow", **NOT_HELD)
def slow_handler_behind_one_writer(scene):
    """A Java handler sleeps for 800 ms, and a thread that reads nothing writes every answer."""
    sleep_beside_others(scene, functools.partial(queueing.java_selector, style="writer"))


@incident("app_queue", **QUEUED | {"never": ["/blog"]})
def two_containers_on_one_port(scene):
    """Two containers listen on 8080, and each one's workers are held by a path of its own."""
    shop, blog = Container(scene.rig, 0), Container(scene.rig, 1)
    for container, threads in (shop, scene.fault(3, 16)), (blog, 8):
        scene.rig.shop(listen="0.0.0.0:8080", threads=threads, prefix=container.prefix)
    sites.nginx(scene.rig, upstream=f"{shop.ip}:8080",
                server=f"location /blog {{ proxy_pass http://{blog.ip}:8080; }}")
    scene.trace()
    for _ in range(8):
        scene.rig.background(scene.visitors.visit, [Visit("/blog/feed?sleep=2000")])
    scene.export(1500, 3)
    scene.deliver_many(stripe, gap_s=0.04)
