"""Telling callbacks from the rest of a port's traffic, and one provider from another."""
import ssl
import time

from harness import stacks, wait_for
from harness.sender import tls_context

from .. import sites
from ..catalogue import incident
from ..providers import alipay, stripe
from ..visitors import SCANNING, Visit


def among_a_hundred_times_as_many(scene, **orders):
    browsing = scene.browse(800)
    scene.deliver_many(stripe, **orders)
    browsing.result()


@incident("handler_blocked", vaguer=["handler_slow"], evidence=["/webhooks/stripe"], delay_ms=600,
          required=True, quick=True)
def rare_callbacks_are_slow(scene):
    """Callbacks are 1% of the port, and each takes 600 ms."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    among_a_hundred_times_as_many(scene, sleep=scene.fault(600, 5))


@incident("edge_rejects", evidence=["403", "/webhooks/stripe"], never=["xmlrpc"], required=True)
def rare_callbacks_get_403(scene):
    """Callbacks are 1% of the port, and nginx's allow-list refuses each."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm,
                hooks=f"allow {scene.fault('192.0.2.0/24', '127.0.1.0/24')}; deny all;")
    scene.trace()
    among_a_hundred_times_as_many(scene, expect=scene.fault(403, 200))


@incident("not_acked", evidence=["403", "/webhooks/stripe"], never=["xmlrpc"], required=True)
def rare_callbacks_get_403_from_the_app(scene):
    """Callbacks are 1% of the port, and a Go server that ends TLS itself refuses each."""
    stacks.go(scene.rig, 443, tls=True)
    scene.trace()
    among_a_hundred_times_as_many(scene, status=scene.fault(403, 200))


@incident("healthy", required=True, quick=True)
def slow_pages(scene):
    """Callbacks are fine, while the shop's search and checkout take 800 ms."""
    sites.serve(scene.rig, sites.haproxy, stacks.gunicorn_sync)
    scene.trace()
    sleep_ms = scene.fault(800, 50)
    slow = [Visit(f"/search?sleep={sleep_ms}"), Visit(f"/checkout?sleep={sleep_ms}", 303, "pay=1")]
    for visit in slow * 2:
        scene.visitors.keep_visiting([visit])
    scene.deliver_many(stripe, gap_s=0.25)
    wait_for(lambda: all(visit in scene.visitors.served for visit in slow), "the slow pages")


@incident("healthy", required=True)
def scanner_posts_to_xmlrpc(scene):
    """Callbacks are fine, while nginx refuses a scanner's 200 POSTs to /xmlrpc.php."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    [xmlrpc] = [visit for visit in SCANNING if visit.target == "/xmlrpc.php"]
    scan = scene.rig.background(scene.visitors.visit, [xmlrpc] * scene.fault(200, 0), "127.0.3.2")
    scene.deliver_many(stripe)
    scan.result()


def hold_streams(scene):
    for for_s in scene.fault([0.6, 0.9, 1.2, None, None, None], []):
        scene.visitors.watch_events(for_s)
    scene.deliver_many(stripe, gap_s=0.2)
    wait_for(lambda: sum("stream" in visit.target for visit in scene.visitors.served)
             >= scene.fault(7, 1), "the streams to open")


@incident("healthy", required=True)
def event_streams_stay_open(scene):
    """Callbacks are fine, while browsers hold event streams open on gunicorn's threads."""
    sites.serve(scene.rig, sites.nginx, stacks.gunicorn_gthread, workers=24)
    scene.trace()
    hold_streams(scene)


@incident("healthy", required=True)
def event_streams_stay_open_on_node(scene):
    """The same, with Caddy in front of Node."""
    sites.serve(scene.rig, sites.caddy, stacks.node)
    scene.trace()
    hold_streams(scene)


@incident("healthy")
def scanners_fail_their_handshakes(scene):
    """Callbacks are fine, while 15 addresses each try once with a cipher that nginx lacks."""
    sites.serve(scene.rig, sites.nginx, stacks.go)
    scene.trace()
    outdated = tls_context(ssl.TLSVersion.TLSv1_2)
    outdated.set_ciphers("AES128-SHA")
    for number in range(scene.fault(15, 0)):
        with scene.visitors.connect(f"127.0.5.{number + 1}", tls=False) as connection:
            try:
                connection.handshake(context=outdated)
            except ssl.SSLError:
                continue
        raise AssertionError("the handshake succeeded")
    scene.deliver_many(stripe)


@incident("not_acked", says=["stripe", "500"], required=True)
def woocommerce_callbacks_fail(scene):
    """Stripe's events go to /?wc-api=wc_stripe, the path of the shop's pages, and get 500."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    scene.deliver_many(stripe, path="/", status=scene.fault(500, 200), **{"wc-api": "wc_stripe"})


def six_among_two_hundred(scene, **alipays):
    notices = scene.rig.background(scene.deliver_many, alipay, 6, 0.3, **alipays)
    for _ in range(200):
        assert scene.deliver(stripe()) == 200
    notices.result()


@incident("not_acked", evidence=["alipay", "500"], required=True, quick=True)
def six_alipay_notices_fail(scene):
    """Six Alipay notices get 500, among 200 good events from Stripe."""
    sites.serve(scene.rig, sites.nginx, stacks.go)
    scene.trace()
    six_among_two_hundred(scene, status=scene.fault(500, 200))


@incident("handler_blocked", vaguer=["handler_slow"], evidence=["alipay"], delay_ms=800)
def six_alipay_notices_are_slow(scene):
    """Six Alipay notices take 800 ms in Java, among 200 quick events from Stripe."""
    sites.serve(scene.rig, sites.haproxy, stacks.java)
    scene.trace()
    six_among_two_hundred(scene, sleep=scene.fault(800, 5))


@incident("healthy")
def browsers_connect_ahead_of_need(scene):
    """Callbacks are fine, while browsers open connections that they never use."""
    def idle():
        with scene.visitors.connect("127.0.2.2"):
            time.sleep(1.2)

    sites.serve(scene.rig, sites.nginx, stacks.node)
    scene.trace()
    idlers = scene.rig.background(scene.spread, idle, scene.fault(24, 0), 0.01)
    scene.deliver_many(stripe)
    idlers.result()
