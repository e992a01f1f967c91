"""A proxy reuses a connection that the app is closing, or is still busy on."""
import time

from harness import Connection, stacks

from .. import sites
from ..catalogue import incident
from ..providers import stripe

POOL = {"http": f"upstream pool {{ server {sites.APP}; keepalive 4; }}", "hooks_upstream": "pool"}
KEEP_ALIVE = 'proxy_http_version 1.1; proxy_set_header Connection "";'
WRONG_ADVICE = ["add workers", "restart", "dead or hung"]
IDLE = {"advice": ["idle time-out"], "never": WRONG_ADVICE, "required": True}


def race_the_idle_time_out(scene, held, idle_s, rounds):
    """Sends a callback just as the app's time-out ends. Holding a server widens that moment."""
    def send_late(connection, data):
        connection.handshake()
        time.sleep(max(0, idle_since_s + idle_s - 0.06 - time.monotonic()))
        with held.paused():
            connection.send(data)
            time.sleep(0.12)
        return connection.response().status

    statuses = []
    while len(statuses) < rounds or scene.faulty and statuses.count(502) < rounds:
        assert len(statuses) < 4 * rounds, f"the race is seldom lost: {statuses}"
        for _ in range(3):
            assert scene.deliver(stripe()) == 200
        idle_since_s = time.monotonic()
        time.sleep(idle_s - 0.12)
        statuses.append(scene.deliver(stripe(), send_late))
    assert set(statuses) <= {200, scene.fault(502, 200)}, statuses


def measure_idle_s():
    """Servers add a margin of their own to the time-out that they are given."""
    with Connection(8080) as connection:
        connection.post("/health", "", method="GET")
        began_s = time.monotonic()
        connection.recv()
    return time.monotonic() - began_s


@incident("connection_reuse", **IDLE)
def app_closes_an_idle_connection(scene):
    """Node closes an idle connection just after nginx has sent on it: a 502 now and then."""
    app = stacks.node(scene.rig, 8080, idle_ms=scene.fault(300, 75_000))
    idle_s = measure_idle_s() if scene.faulty else 0.3
    sites.nginx(scene.rig, hooks=KEEP_ALIVE, **POOL)
    scene.trace()
    race_the_idle_time_out(scene, app, idle_s, 3)


@incident("connection_reuse", **IDLE)
def app_has_just_closed_an_idle_connection(scene):
    """The same, but the app closes first, and nginx sends before it notices."""
    stacks.node(scene.rig, 8080, idle_ms=scene.fault(300, 75_000))
    idle_s = measure_idle_s() if scene.faulty else 0.3
    proxy = sites.nginx(scene.rig, hooks=KEEP_ALIVE, **POOL)
    scene.trace()
    race_the_idle_time_out(scene, proxy, idle_s, 5)


@incident("connection_reuse", advice=["fastcgi_keep_conn"], never=WRONG_ADVICE, delay_ms=700,
          required=True)
def php_works_on_after_its_answer(scene):
    """PHP calls fastcgi_finish_request and works on. nginx reuses that worker, while 11 idle."""
    sites.serve(scene.rig, sites.nginx, stacks.php_fpm,
                hooks=f"fastcgi_keep_conn {scene.fault('on', 'off')};", **POOL)
    scene.trace()
    for _ in range(6):
        scene.deliver_many(stripe, 1, 0.1, after=700)
