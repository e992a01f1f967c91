"""Faults of the other modules, on Tomcat, Puma, uvicorn, Traefik and current runtimes."""
from harness import cgroup, current, stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe, wechat
from ..visitors import SHOPPING
from .apps import HELD, SLOW, fill_the_pool, sleep_in_the_handler
from .proxies import kill_the_app, stall


@incident("app_queue", **HELD, required=True)
def exports_hold_tomcat_threads(scene):
    """Slow pages hold all of Tomcat's threads, behind Traefik."""
    fill_the_pool(scene, sites.traefik, stacks.tomcat)


@incident("app_queue", **HELD, required=True)
def exports_fill_pumas_accept_queue(scene):
    """Slow pages hold all of Puma's threads, and nginx's new connections wait to be accepted."""
    fill_the_pool(scene, sites.nginx, stacks.puma)


@incident("edge_stalled", delay_ms=1200, required=True)
def traefik_stalls(scene):
    """Traefik stops for 1.2 s."""
    stall(scene, sites.traefik, stacks.puma_cluster)


@incident("upstream_failing", evidence=[sites.APP], never=["idle time-out"], required=True)
def uvicorn_is_dead(scene):
    """uvicorn is killed while Traefik holds idle connections to it, and Traefik answers 502."""
    kill_the_app(scene, sites.traefik, stacks.uvicorn_uvloop, 502)


@incident("handler_blocked", **SLOW, required=True)
def tomcat_handler_sleeps(scene):
    """Tomcat's handler sleeps for 800 ms, on the current JDK."""
    sleep_in_the_handler(scene, sites.haproxy, current.tomcat_current)


@incident("handler_blocked", **SLOW)
def virtual_thread_sleeps(scene):
    """Tomcat's handler sleeps for 800 ms in a virtual thread."""
    sleep_in_the_handler(scene, sites.nginx, current.tomcat_virtual)


@incident("handler_cpu", **SLOW)
def fastapi_computes_in_its_pool(scene):
    """A `def` route of FastAPI uses 500 ms of CPU time, while the loop's thread sleeps."""
    site = sites.serve(scene.rig, sites.nginx, stacks.uvicorn_threads)
    scene.cleanup.enter_context(cgroup.in_cgroup(site.app, *cgroup.FIRST_CLAIM))
    scene.trace()
    scene.visitors.visit(SHOPPING)
    scene.visitors.stop()  # so that the loop's thread has no other request
    for _ in range(5):
        scene.deliver_many(wechat, 1, 0.05, burn=scene.fault(500, 5))


def refuse_with_no_proxy(scene, app):
    app(scene.rig, 443, sites.WORKERS, tls=True)
    scene.trace()
    scene.deliver_many(stripe, status=scene.fault(401, 200))


@incident("not_acked", evidence=["401"], required=True)
def puma_ends_tls_and_refuses(scene):
    """Puma ends TLS itself, and answers 401 to every Stripe event."""
    refuse_with_no_proxy(scene, stacks.puma)


@incident("not_acked", evidence=["401"], required=True)
def current_node_ends_tls_and_refuses(scene):
    """The same with the current Node, whose OpenSSL is a shared library."""
    refuse_with_no_proxy(scene, current.node_current)


@incident("not_acked", evidence=["401"], required=True)
def current_go_ends_tls_and_refuses(scene):
    """The same with the current Go."""
    refuse_with_no_proxy(scene, current.go_current)
