"""Shorthands for servers on a Node's port."""
from .sender import Connection
from .tracer import assert_fields


def serve(node, box, *flags, **named):
    """A shop in the container or, if that is None, in the test's own namespace."""
    return node.rig.shop(*flags, listen=f"0.0.0.0:{node.port}", prefix=box.prefix if box else (),
                         **named)


def proxy(node, box, upstream, tls=False, **named):
    return node.rig.nginx(f"proxy_pass http://{upstream};" if upstream else "return 200;",
                          f"{node.port}{' ssl' * tls}", prefix=box.prefix, **named)


def trace(node, *flags, of=None):
    """Traces the port in every namespace, or in the containers that match `of`."""
    return node.trace("--port", node.port, *(["--container", of] if of else ["--netns", "any"]),
                      *flags)


def connect(node, box, tls=False):
    return Connection(node.port, box.ip, tls=tls)


def send(node, box, target, tls=False):
    with connect(node, box, tls) as connection:
        assert connection.post(target).status == 200


def assert_of(record, box):
    assert_fields(record, container_id=box.id)
