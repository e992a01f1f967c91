"""The app's workers are all busy, or its handler is slow."""
import time

from harness import cgroup, stacks

from .. import sites
from ..catalogue import incident
from ..providers import alipay, stripe, wechat

HELD = {"evidence": ["/admin/export"], "delay_ms": 1500}
SLOW = {"vaguer": ["handler_slow"], "delay_ms": 800}


def fill_the_pool(scene, proxy, app):
    sites.serve(scene.rig, proxy, app, workers=6)
    scene.trace()
    scene.export(1500, scene.fault(5, 1))  # the event stream holds the sixth
    scene.deliver_many(stripe, gap_s=0.04)


@incident("app_queue", **HELD, quick=True)
def exports_hold_php_workers(scene):
    """Slow pages hold all of PHP-FPM's workers."""
    fill_the_pool(scene, sites.nginx, stacks.php_fpm)


@incident("app_queue", **HELD)
def exports_hold_gunicorn_workers(scene):
    """Slow pages hold all of gunicorn's workers, behind Caddy."""
    fill_the_pool(scene, sites.caddy, stacks.gunicorn_sync)


@incident("app_queue", **HELD)
def exports_hold_java_threads(scene):
    """Slow pages hold all the threads of Java's pool, behind HAProxy's kept connections."""
    fill_the_pool(scene, sites.haproxy, stacks.java)


@incident("handler_downstream", evidence=["5432"], **SLOW)
def slow_database(scene):
    """gunicorn's handler waits 800 ms for PostgreSQL."""
    scene.cleanup.enter_context(stacks.postgresql(scene.rig))
    sites.serve(scene.rig, sites.nginx, stacks.gunicorn_gthread)
    scene.trace()
    scene.deliver_many(stripe, query=scene.fault(800, 1))


@incident("handler_downstream", evidence=["9000"], **SLOW)
def slow_api(scene):
    """PHP's handler waits 800 ms for another HTTP service."""
    scene.rig.shop(listen=9000, threads=8)
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    scene.deliver_many(alipay, call=9000, call_sleep=scene.fault(800, 1))


@incident("handler_downstream", evidence=["9000"], also=["upstream_failing"],
          never=["dead or hung"], **SLOW)
def slow_api_outlasts_the_proxy(scene):
    """PHP's handler waits 1.5 s for another service, and nginx answers 504 after 800 ms."""
    scene.rig.shop(listen=9000, threads=8)
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm, workers=16,
                hooks="fastcgi_read_timeout 800ms;")
    scene.trace()
    scene.deliver_many(stripe, call=9000, call_sleep=scene.fault(1500, 1),
                       expect=scene.fault(504, 200))
    time.sleep(scene.fault(0.7, 0))


def compute(scene, setting, burn_ms):
    site = sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    if setting:
        scene.cleanup.enter_context(cgroup.in_cgroup(site.app, *setting))
    scene.trace()
    for _ in range(5):
        scene.deliver_many(wechat, 1, 0.05, burn=burn_ms)


@incident("handler_cpu", **SLOW)
def handler_computes(scene):
    """PHP's handler uses 500 ms of CPU time."""
    # With an ordinary weight, a busy machine would starve it, and that would be the verdict.
    compute(scene, cgroup.FIRST_CLAIM, scene.fault(500, 5))


@incident("handler_starved", also=["app_queue"], vaguer=["handler_slow"], delay_ms=1500)
def cpu_quota_throttles_the_handler(scene):
    """PHP's handler needs 60 ms of CPU time, and its cgroup gets a tenth of a core."""
    compute(scene, scene.fault(cgroup.A_TENTH_OF_A_CORE, cgroup.FIRST_CLAIM), 60)


def sleep_in_the_handler(scene, proxy, app):
    sites.serve(scene.rig, proxy, app)
    scene.trace()
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


@incident("handler_blocked", **SLOW)
def java_handler_sleeps(scene):
    """Java's handler sleeps for 800 ms."""
    sleep_in_the_handler(scene, sites.nginx, stacks.java)


@incident("handler_blocked", **SLOW)
def node_handler_awaits_a_timer(scene):
    """Node's handler awaits a timer for 800 ms."""
    sleep_in_the_handler(scene, sites.haproxy, stacks.node)


@incident("handler_blocked", **SLOW)
def go_handler_sleeps(scene):
    """Go's handler sleeps for 800 ms."""
    sleep_in_the_handler(scene, sites.caddy, stacks.go)
