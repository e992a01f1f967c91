"""The app stands still. Its workers are neither busy nor free, and must not be called so."""
import time

from harness import cgroup, stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe
from ..visitors import Visit
from .reuse import KEEP_ALIVE, POOL

STOPPED = {"never": ["held by", "add workers", "fastcgi_keep_conn"], "delay_ms": 1200,
           "required": True}


def stop_the_app(scene, proxy, app, **settings):
    site = sites.serve(scene.rig, proxy, app, **settings)
    hold(scene, site.app.paused)


def hold(scene, pause):
    scene.trace()
    scene.deliver_many(stripe, 4, gap_s=0, sleep=50)
    with pause():
        deliveries = scene.rig.background(scene.deliver_many, stripe, 4, gap_s=0.03)
        time.sleep(scene.fault(1.2, 0))
    deliveries.result()


@incident("app_paused", evidence=["by a signal"], **STOPPED)
def php_is_stopped_with_connections_open(scene):
    """Every PHP worker stops for 1.2 s, while nginx reuses its connections to four of them."""
    stop_the_app(scene, sites.nginx, stacks.php_fpm, hooks="fastcgi_keep_conn on;", **POOL)


@incident("app_paused", evidence=["by a signal"], **STOPPED)
def java_is_stopped_with_connections_open(scene):
    """The same for Java."""
    stop_the_app(scene, sites.nginx, stacks.java, hooks=KEEP_ALIVE, **POOL)


@incident("app_paused", evidence=["by a signal"], **STOPPED)
def gunicorn_is_stopped(scene):
    """The same for gunicorn behind HAProxy, which makes new connections."""
    stop_the_app(scene, sites.haproxy, stacks.gunicorn_sync)


def freeze_the_app(scene, proxy, app, version):
    site = sites.serve(scene.rig, proxy, app)
    hold(scene, scene.cleanup.enter_context(cgroup.freezable(site.app, version)))


@incident("app_paused", evidence=["frozen"], **STOPPED)
def go_is_frozen(scene):
    """A Go server's cgroup is frozen for 1.2 s, as by `docker pause`."""
    freeze_the_app(scene, sites.caddy, stacks.go, max(cgroup.FREEZERS))


@incident("app_paused", evidence=["frozen"], **STOPPED)
def php_is_frozen(scene):
    """The same for PHP, by the oldest freezer that the machine has."""
    freeze_the_app(scene, sites.nginx, stacks.php_fpm, min(cgroup.FREEZERS))


def ask(scene, target):
    with scene.visitors.connect("127.0.2.4") as connection:
        connection.send(Visit(target).as_bytes())
        assert connection.response().status == 200


def serve_a_full_heap(scene, collector, flags=()):
    stacks.tomcat(scene.rig, 8080, 200, collector=collector, flags=["-Xms1g", "-Xmx1g", *flags])
    sites.nginx(scene.rig)

    def fill_and_trace():
        ask(scene, f"/admin/cache?collect={scene.fault(1000, 1)}")
        scene.add_trace(443)
    scene.open_shop(then=fill_and_trace)


def collect(scene, collector):
    serve_a_full_heap(scene, collector)
    collecting = scene.rig.background(ask, scene, f"/admin/cache?collect={scene.fault(1, 0)}")
    time.sleep(0.05)
    scene.deliver_many(stripe, gap_s=0.03)
    collecting.result()


COLLECTED = {**STOPPED, "says": ["garbage collection"], "delay_ms": 3000}


@incident("app_paused", **COLLECTED)
def tomcat_collects_garbage(scene):
    """A Tomcat with 200 idle threads stops for a full collection by G1."""
    collect(scene, "G1")


@incident("app_paused", **COLLECTED)
def tomcat_collects_garbage_serially(scene):
    """The same with the serial collector."""
    collect(scene, "Serial")


@incident("handler_blocked", never=["stood still"], delay_ms=800, required=True)
def tomcat_sleeps_during_a_concurrent_collection(scene):
    """Tomcat's handler sleeps for 800 ms, while ZGC collects beside it."""
    serve_a_full_heap(scene, "Z")
    collecting = scene.rig.background(ask, scene, "/admin/cache?collect=1")
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))
    collecting.result()
