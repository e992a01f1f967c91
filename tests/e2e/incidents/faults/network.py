"""A router on the provider's way drops full-size packets, and sends no ICMP."""
import time

from harness import stacks
from harness.container import add_rule
from harness.router import INBOUND, OUTBOUND, Router

from .. import sites
from ..catalogue import incident
from ..providers import stripe, wechat

PATIENCE_S = 2
LOSS = {"advice": ["MTU"], "delay_ms": 1000 * PATIENCE_S}


def route_the_provider(scene):
    router = Router(scene.rig)
    scene.connect_provider = lambda: router.connect(tls=False)
    return router


def deliver_impatiently(scene, expect, head_first=False):
    """Events of 4 KB. A sender that is not answered in time leaves, and its status is None."""
    def send(connection, data):
        connection.socket.settimeout(PATIENCE_S)
        head_bytes = data.index(b"\r\n\r\n") + 4 if head_first else 0
        try:
            connection.handshake()
            for piece in filter(None, [data[:head_bytes], data[head_bytes:]]):
                connection.send(piece)
            return connection.response().status
        except TimeoutError:
            return None

    scene.deliver_many(stripe, gap_s=0.05, send=send, notes_bytes=4000, expect=expect)


def black_hole(scene, proxy, app, direction, head_first=False, **dropped):
    router = route_the_provider(scene)
    sites.serve(scene.rig, proxy, app)
    scene.trace()
    if scene.faulty:
        router.drop_large(direction, **dropped)
        scene.all_arrive = False
    deliver_impatiently(scene, scene.fault(None, 200), head_first)


@incident("network_loss", **LOSS, required=True, quick=True)
def full_size_packets_never_arrive(scene):
    """Handshakes finish, but the first packets of every request are dropped."""
    black_hole(scene, sites.nginx, stacks.php_fpm, INBOUND)


@incident("network_loss", **LOSS, required=True)
def bodies_never_arrive(scene):
    """Each request's head comes in a small packet, and its body is dropped."""
    black_hole(scene, sites.nginx, stacks.php_fpm, INBOUND, head_first=True)


@incident("network_loss", **LOSS)
def bodies_never_reach_haproxy(scene):
    """The same through HAProxy, which passes the head on to Node at once."""
    black_hole(scene, sites.haproxy, stacks.node, INBOUND, head_first=True)


@incident("network_loss", vaguer=["tls_failing"], **LOSS)
def certificates_never_leave(scene):
    """The router drops the server's large packets, so no handshake finishes."""
    black_hole(scene, sites.nginx, stacks.go, OUTBOUND, over_bytes=600)


@incident("network_loss", **LOSS, required=True)
def full_size_packets_arrive_late(scene):
    """They are dropped for about a second, and each body arrives once it is sent again."""
    router = route_the_provider(scene)
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    if scene.faulty:
        router.drop_large(INBOUND, for_s=0.9)
    deliver_impatiently(scene, 200, head_first=True)


@incident("network_loss", **LOSS)
def only_large_events_are_lost(scene):
    """Small events pass the router, and are answered at once."""
    black_hole(scene, sites.caddy, stacks.gunicorn_sync, INBOUND)
    scene.deliver_many(wechat, 20, gap_s=0.02)


def drop_on_this_host(scene, for_s):
    route_the_provider(scene)
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm)
    scene.trace()
    if scene.faulty:
        add_rule(scene.rig, "filter", "input", "iifname routed0 ip length > 1400 drop")
        scene.rig.background(lambda: (time.sleep(for_s), scene.rig.run("nft", "flush ruleset")))


@incident("network_loss", vaguer=["firewall_drop"], **LOSS)
def own_firewall_delays_full_size_packets(scene):
    """This host's own firewall drops them for about a second, after they have reached it."""
    drop_on_this_host(scene, 0.9)
    deliver_impatiently(scene, 200, head_first=True)


@incident("network_loss", vaguer=["firewall_drop"], **LOSS)
def own_firewall_drops_full_size_packets(scene):
    """The same for longer than a sender waits."""
    drop_on_this_host(scene, PATIENCE_S + 0.7)
    scene.all_arrive = not scene.faulty
    deliver_impatiently(scene, scene.fault(None, 200))
