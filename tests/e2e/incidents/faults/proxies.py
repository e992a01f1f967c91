"""The proxy stalls or holds callbacks back, or its upstream is dead or hung."""
import time

from harness import stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe, wechat


def stall(scene, proxy, app):
    site = sites.serve(scene.rig, proxy, app)
    scene.trace()
    with site.proxy.paused():
        deliveries = scene.rig.background(scene.deliver_many, stripe, gap_s=0.03)
        time.sleep(scene.fault(1.2, 0))
    deliveries.result()


@incident("edge_stalled", delay_ms=1200)
def nginx_stalls(scene):
    """nginx stops for 1.2 s."""
    stall(scene, sites.nginx, stacks.go)


@incident("edge_stalled", delay_ms=1200)
def caddy_stalls(scene):
    """Caddy stops for 1.2 s."""
    stall(scene, sites.caddy, stacks.gunicorn_sync)


@incident("proxy_holding", delay_ms=2200)
def rate_limit_delays_a_burst(scene):
    """nginx's limit_req lets three callbacks a second through, and delays the rest."""
    sites.serve(scene.rig, sites.nginx, stacks.node, hooks="limit_req zone=hooks burst=20;",
                http=f"limit_req_zone $server_port zone=hooks:64k rate={scene.fault(3, 300)}r/s;")
    scene.trace()
    scene.deliver_many(wechat, gap_s=0.03)


@incident("proxy_holding", delay_ms=1500)
def connection_cap_in_haproxy(scene):
    """HAProxy allows the app four connections, and exports take them."""
    sites.serve(scene.rig, sites.haproxy, stacks.go,
                upstream=f"{sites.APP} maxconn {scene.fault(4, 100)}")
    scene.trace()
    scene.export(1500, 3)
    scene.deliver_many(stripe, gap_s=0.04)


def kill_the_app(scene, proxy, app, status, **pace):
    site = sites.serve(scene.rig, proxy, app)
    scene.trace()
    scene.deliver_many(stripe, 4)
    if scene.faulty:
        site.app.close()
    scene.deliver_many(stripe, expect=scene.fault(status, 200), **pace)


@incident("upstream_failing", evidence=[sites.APP], never=["idle time-out"])
def php_is_dead(scene):
    """PHP-FPM is killed, and nginx answers 502."""
    kill_the_app(scene, sites.nginx, stacks.php_fpm, 502)


@incident("upstream_failing", evidence=[sites.APP], never=["idle time-out"])
def node_is_dead(scene):
    """Node is killed while Caddy holds idle connections to it, and Caddy answers 502."""
    kill_the_app(scene, sites.caddy, stacks.node, 502)


@incident("upstream_failing", evidence=[sites.APP], never=["idle time-out"], delay_ms=3100)
def go_is_dead(scene):
    """A Go server is killed. HAProxy tries for 3 s, and answers 503."""
    kill_the_app(scene, sites.haproxy, stacks.go, 503)


@incident("upstream_failing", evidence=[sites.APP], never=["idle time-out"], delay_ms=3100)
def go_is_dead_under_a_burst(scene):
    """The same, and the callbacks all come at once."""
    kill_the_app(scene, sites.haproxy, stacks.go, 503, count=16, gap_s=0)


@incident("upstream_failing", evidence=[r"127\.0\.0\.1:8081"], delay_ms=800)
def one_upstream_is_hung(scene):
    """The first of two upstreams is stopped, and nginx moves on after 800 ms."""
    first = stacks.gunicorn_sync(scene.rig, 8081)
    sites.serve(scene.rig, sites.nginx, stacks.gunicorn_sync, hooks_upstream="pool",
                hooks="proxy_read_timeout 800ms; proxy_next_upstream timeout non_idempotent;",
                http=f"upstream pool {{ server 127.0.0.1:8081 max_fails=0; "
                     f"server {sites.APP} backup; }}")
    scene.trace()
    if scene.faulty:
        scene.cleanup.enter_context(first.paused())
    scene.deliver_many(stripe)
