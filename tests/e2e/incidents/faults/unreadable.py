"""The server ends TLS in a way that cannot be read, or the app speaks an unknown protocol."""
import time

from harness import Connection, stacks, unreadable
from harness.http2 import Http2Connection

from ..catalogue import incident
from ..providers import stripe

OPAQUE = {"evidence": ["encrypted records", "paths and statuses are unknown"], "required": True,
          "never": ["not acknowledged"]}


def trace_tomcat(scene, workers=12, **named):
    stacks.tomcat(scene.rig, 443, workers, tls=True, **named)
    for _ in range(60):  # until the JVM has compiled its handshake
        with Connection() as connection:
            connection.post()
    scene.all_arrive = False  # callbacks cannot be counted apart from the visitors
    scene.trace()


@incident("handler_blocked", delay_ms=800, **OPAQUE, vaguer=["handler_slow"])
def tomcat_ends_tls_and_is_slow(scene):
    """Tomcat ends TLS itself, and its handler sleeps 800 ms."""
    trace_tomcat(scene)
    scene.deliver_many(stripe, count=12, sleep=scene.fault(800, 1))


# The slow pages cannot be told from callbacks, and the handshakes that waited all go on at once.
@incident("app_queue", delay_ms=2500, **OPAQUE, also=["handler_blocked", "tls_slow"])
def tomcat_ends_tls_and_its_pool_is_full(scene):
    """Tomcat ends TLS itself, and slow pages hold all its threads."""
    trace_tomcat(scene, workers=6)
    scene.export(2500, scene.fault(5, 0))  # the event stream holds the sixth
    scene.deliver_many(stripe, count=10)


@incident("not_acked")
def tomcat_ends_tls_and_refuses(scene):
    """Tomcat ends TLS itself and answers 403, which nothing in its records shows."""
    trace_tomcat(scene)
    scene.deliver_many(stripe, status=scene.fault(403, 200))


@incident("handler_blocked", delay_ms=800)
def tomcat_ends_tls_and_speaks_http2(scene):
    """Tomcat ends TLS itself, and slow callbacks come by HTTP/2, which cannot be timed."""
    trace_tomcat(scene, http2=True)
    scene.visitors.stop()
    if not scene.faulty:
        scene.deliver_many(stripe)
        return
    # The visitors' requests were timed, and would outnumber these.
    scene.traces.pop().tracer.finish()
    scene.rig.dir.joinpath("trace0.db").rename(scene.rig.dir / "visitors.db")
    scene.add_trace(443)
    with Http2Connection() as sender:
        streams = []
        for _ in range(8):
            streams.append(sender.start("/webhooks/stripe?sleep=800"))
            time.sleep(0.15)
        assert [sender.status(stream) for stream in streams] == [200] * 8


def trace_scgi(scene, workers):
    unreadable.scgi(scene.rig, 4000, workers)
    scene.rig.nginx(unreadable.scgi_pass(4000))
    scene.trace()


@incident("handler_blocked", vaguer=["handler_slow"], delay_ms=800, required=True)
def slow_handler_behind_scgi(scene):
    """nginx passes callbacks on by SCGI, to a handler that sleeps 800 ms."""
    trace_scgi(scene, workers=12)
    scene.deliver_many(stripe, sleep=scene.fault(800, 1))


@incident("app_queue", delay_ms=1500, required=True)
def full_pool_behind_scgi(scene):
    """nginx passes callbacks on by SCGI, and slow pages hold all the app's workers."""
    trace_scgi(scene, workers=4)
    scene.export(1500, scene.fault(4, 1))
    scene.deliver_many(stripe, gap_s=0.04)
