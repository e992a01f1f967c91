"""The app stands still. Its workers are neither busy nor free, and must not be called so."""
import time

from harness import stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe
from .reuse import KEEP_ALIVE, POOL

STOPPED = {"never": ["held by", "add workers", "fastcgi_keep_conn"], "delay_ms": 1200}


def stop_the_app(scene, proxy, app, **settings):
    site = sites.serve(scene.rig, proxy, app, **settings)
    scene.trace()
    scene.deliver_many(stripe, 4, gap_s=0, sleep=50)
    with site.app.paused():
        deliveries = scene.rig.background(scene.deliver_many, stripe, 4, gap_s=0.03)
        time.sleep(scene.fault(1.2, 0))
    deliveries.result()


@incident("app_queue", **STOPPED)
def php_is_stopped_with_connections_open(scene):
    """Every PHP worker stops for 1.2 s, while nginx reuses its connections to four of them."""
    stop_the_app(scene, sites.nginx, stacks.php_fpm, hooks="fastcgi_keep_conn on;", **POOL)


@incident("app_queue", **STOPPED)
def java_is_stopped_with_connections_open(scene):
    """The same for Java."""
    stop_the_app(scene, sites.nginx, stacks.java, hooks=KEEP_ALIVE, **POOL)


@incident("app_queue", **STOPPED)
def gunicorn_is_stopped(scene):
    """The same for gunicorn behind HAProxy, which makes new connections."""
    stop_the_app(scene, sites.haproxy, stacks.gunicorn_sync)
