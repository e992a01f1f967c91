"""More than one host: a balancer in front, an app behind, or several instances side by side."""
from harness import stacks
from harness.container import OtherHost

from .. import sites
from ..catalogue import incident
from ..providers import stripe


@incident("balancer_slow", evidence=["forged"], delay_ms=1600, required=True)
def queue_in_a_balancer(scene):
    """Callbacks wait about 1.4 s in HAProxy on another host, which sets X-Request-Start."""
    rig, balancer = scene.rig, OtherHost(scene.rig)
    sites.serve(rig, sites.nginx, stacks.php_fpm, listen=80)
    upstream = f"{balancer.gateway}:80"
    with balancer.network():
        sites.haproxy(rig, upstream=upstream, rules="""
            option forwardfor
            http-request set-header X-Request-Start t=%[date(0,ms)]
            use_backend limited if { path_beg /webhooks/ /admin/ }""", sections=f"""
            backend limited
                server only {upstream} maxconn {scene.fault(1, 100)}""")
    scene.open_shop(balancer.ip, then=lambda: scene.add_trace(80))
    scene.export(1700)
    scene.deliver_many(stripe, gap_s=0.04)


def two_tiers(scene, proxy, app, trace_the_app=True):
    rig, far = scene.rig, OtherHost(scene.rig)
    upstream = f"{far.ip}:8080"

    def trace():
        scene.add_trace(443, "--host", "proxy-1")
        if trace_the_app:
            with far.network():
                scene.add_trace(8080, "--host", "app-1")

    with far.network():
        app(rig, 8080, sites.WORKERS,
            **{"flags": ["--bind", upstream]} if app is stacks.gunicorn_sync else {})
    proxy(rig, app, upstream)
    scene.open_shop(then=trace)


@incident("handler_blocked", vaguer=["handler_slow"], delay_ms=800, required=True)
def slow_app_on_a_second_host(scene):
    """nginx and gunicorn are on two hosts, both traced. The handler takes 800 ms."""
    two_tiers(scene, sites.nginx, stacks.gunicorn_sync)
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


@incident("app_queue", evidence=["/admin/export"], delay_ms=1500, required=True)
def full_pool_on_a_second_host(scene):
    """HAProxy and Java are on two hosts, both traced. Exports hold all of Java's threads."""
    two_tiers(scene, sites.haproxy, stacks.java)
    scene.export(1500, scene.fault(sites.WORKERS, 2))
    scene.deliver_many(stripe, gap_s=0.04)


@incident("duplicates", evidence=[r"\b6 of 16\b"], required=True)
def true_duplicates_across_two_tiers(scene):
    """nginx and gunicorn are on two hosts, both traced. Six of ten events come twice."""
    two_tiers(scene, sites.nginx, stacks.gunicorn_sync)
    events = [stripe() for _ in range(10)]
    for event in events + scene.fault(events[:6], []):
        scene.deliver_many(lambda: event, 1, 0.06)


@incident("remote_slow", evidence=[r"10\.0\.0\.2:8080"], delay_ms=800)
def slow_app_on_an_untraced_host(scene):
    """Caddy and Node are on two hosts, and only Caddy's is traced. The handler takes 800 ms."""
    two_tiers(scene, sites.caddy, stacks.node, trace_the_app=False)
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


@incident("handler_slow", never=["upstream's (own )?host"], delay_ms=800, required=True)
def slow_app_behind_tls_on_this_host(scene):
    """HAProxy speaks TLS to a Go server on the same host. The handler takes 800 ms."""
    stacks.go(scene.rig, 8443, tls=True)
    sites.haproxy(scene.rig, upstream="127.0.0.1:8443 ssl verify none")
    scene.trace()
    scene.deliver_many(stripe, sleep=scene.fault(800, 5))


@incident("instance_slow", also=["handler_blocked", "handler_slow"], delay_ms=800)
def one_instance_of_three_is_slow(scene):
    """An untraced nginx spreads callbacks over three traced hosts. One takes 800 ms."""
    def trace():
        for number in 1, 2, 3:
            scene.add_trace(8080 + number, "--host", f"web-{number}")

    for number in 1, 2, 3:
        stacks.gunicorn_gthread(scene.rig, 8080 + number, sites.WORKERS)
    servers = "".join(f"server 127.0.0.1:{8080 + number};" for number in (1, 2, 3))
    sites.nginx(scene.rig, upstream="pool", hooks_upstream="127.0.0.1:$arg_port",
                http=f"upstream pool {{ {servers} }}")
    scene.open_shop(then=trace)
    for number in 1, 2, 3:
        scene.deliver_many(stripe, gap_s=0.1, port=8080 + number,
                           sleep=scene.fault(800, 5) if number == 2 else 5)
