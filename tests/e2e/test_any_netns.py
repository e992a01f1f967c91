"""`--netns any`: one port in many network namespaces, which come and go."""
import time

from harness import DELAY_MS, DELAY_S, Connection, assert_delay, post, request


def serve(node, box, *flags, **named):
    return node.rig.shop(*flags, listen=f"0.0.0.0:{node.port}", prefix=box.prefix, **named)


def trace(node, *flags):
    return node.trace("--port", node.port, *(flags or ["--netns", "any"]))


def send(node, box, target):
    assert post(target, host=box.ip, port=node.port, tls=False).status == 200


def test_older_and_later_namespaces_have_every_stamp(node):
    older = node.docker("older")
    shop = serve(node, older)
    tracer = trace(node)
    later = node.docker("later")
    serve(node, later)
    send(node, later, f"/handler?sleep={DELAY_MS}")
    with Connection(node.port, older.ip, tls=False) as connection:
        connection.post("/first")
        with shop.paused():
            connection.send(request("/app_wait"))
            time.sleep(DELAY_S)
        connection.response()
    assert len(tracer.finish(3)) == 3
    for segment in ("handler", "app_wait"):
        assert_delay(tracer.one(f"/{segment}"), segment)
    for path in ("/handler", "/first"):
        assert tracer.one(path)["ms"]["tcp"] is not None and tracer.one(path)["first_byte_at"]
