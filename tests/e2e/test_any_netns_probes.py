"""Probes in the files of containers that come and go."""
import ctypes
import os
import select
import shutil
import struct

import pytest
from guards import descriptors, map_numbers, map_values, probe_count
from harness import assert_fields, wait_for
from harness.files import LIBSSL
from harness.replicas import assert_of, connect, proxy, send, trace
from harness.tracer import guards
from test_any_netns import attacher_stopped

long = pytest.mark.long
IN_DELETE_SELF, IN_UNMOUNT = 0x400, 0x2000
LINGER_S = 10


def build_image(node, name):
    """Two layers, the lower of which has a libssl and a shop of its own."""
    top, base = (node.rig.dir / f"{name}-{layer}" for layer in ("top", "base"))
    for layer in (top, base):
        (layer / "lib").mkdir(parents=True)
    shutil.copy(LIBSSL, base / "lib")
    shutil.copy(node.rig.files.receiver("shop"), base)
    return f"{top}:{base}"


class Instance:
    """A container that has the image at `root`, which is one path in all of them."""

    def __init__(self, node, name, image):
        self.node, self.box, self.root = node, node.docker(name), node.rig.dir / "root"
        upper, work = (node.rig.dir / f"{name}.{each}" for each in ("upper", "work"))
        for folder in (self.root, upper, work):
            folder.mkdir(exist_ok=True)
        node.rig.run(*self.box.prefix, "mount", "-t", "overlay", "none", self.root, "-o",
                     f"lowerdir={image},upperdir={upper},workdir={work}")
        libc = ctypes.CDLL(None)
        self.watch = libc.inotify_init()
        inside = self.box.netns.replace("ns/net", f"root{self.root}")
        assert libc.inotify_add_watch(self.watch, inside.encode(), IN_DELETE_SELF) > 0

    def serve_tls(self):
        proxy(self.node, self.box, None, tls=True, env={"LD_LIBRARY_PATH": self.root / "lib"})
        return self

    def start_shop(self, listen):
        shop = self.node.rig.spawn(*self.box.prefix, self.root / "shop", "--listen", listen)
        shop.wait_until(lambda: "ready" in shop.stderr, "the shop to start")
        return self

    def remove(self):
        """The kernel sends IN_UNMOUNT only once nothing refers to the file system."""
        self.box.remove()
        assert select.select([self.watch], [], [], LINGER_S / 2)[0], "its root is kept alive"
        assert struct.unpack_from("iI", os.read(self.watch, 99))[1] & IN_UNMOUNT
        os.close(self.watch)


def wait_probed(tracer, known=()):
    """Waits for a guard that is not among the `known`, and until the attacher has gone on."""
    wait_for(lambda: set(guards(tracer)) - set(known), "a new guard")

    def looked():
        return map_numbers(tracer, "shared", "kernel_shared", "looked_mono_ns")[0]
    before = looked()
    wait_for(lambda: looked() > before, "the next look")


@pytest.mark.parametrize("sees_layers", [
    pytest.param(True, id="on the host", marks=pytest.mark.vm),
    pytest.param(False, id="in a container", marks=long)])
def test_an_images_probes_outlast_its_first_container_and_keep_no_root(node, sees_layers):
    image = build_image(node, "v1")
    if not sees_layers:
        node.prefix += ["sh", "-c", 'mount -t tmpfs none "$0" && exec "$@"', image.split(":")[1]]
    old = Instance(node, "pay-0", image).serve_tls()
    tracer = trace(node)
    [guard] = guards(tracer)
    for number in range(1, 4):
        if number % 2:
            old.remove()
        new = Instance(node, f"pay-{number}", image).serve_tls()
        send(node, new.box, f"/{number}", tls=True)
        if not number % 2:
            old.remove()
        assert_of(tracer.one(f"/{number}"), new.box)
        assert guards(tracer) == [guard]
        old = new
    assert len(tracer.finish(3)) == 3 and not tracer.records("unseen")


@long
def test_a_library_that_a_container_has_changed_goes_with_it(node):
    instance = Instance(node, "pay", build_image(node, "v1"))
    node.rig.run(*instance.box.prefix, "touch", instance.root / "lib" / LIBSSL.name)
    instance.serve_tls()
    tracer = trace(node)
    send(node, instance.box, "/pay", tls=True)
    assert_of(*tracer.wait(), instance.box)
    instance.remove()
    assert not guards(tracer)


@long
def test_a_handshake_before_a_new_images_probes_is_counted(node):
    tracer = trace(node)
    with attacher_stopped(tracer):
        instance = Instance(node, "pay", build_image(node, "v1")).serve_tls()
        send(node, instance.box, "/early", tls=True)
    wait_probed(tracer)
    send(node, instance.box, "/late", tls=True)
    tracer.one("/late")
    early, _ = tracer.finish(2)
    assert_fields(early, path=None, container_id=instance.box.id)


@long
def test_a_new_images_program_is_probed_before_it_listens(node):
    """The later ones look their own address up in /etc/hosts, which is a pipe."""
    def start(name, host):
        box, folder = node.docker(name), node.rig.dir / name
        folder.mkdir()
        os.mkfifo(folder / "hosts")
        node.rig.run(*box.prefix, "mount", "--bind", folder / "hosts", "/etc/hosts")
        program = shutil.copy(node.rig.files.receiver("shop-go"), folder)
        return box, node.rig.spawn(*box.prefix, program, "tcp", f"{host}:{node.port}",
                                   node.rig.files.cert, node.rig.files.key,
                                   env={"GODEBUG": "netdns=go"})

    start("pay-1", "0.0.0.0")[1].wait_listening(node.port)
    tracer = trace(node, of="pay-*")
    known = guards(tracer)
    start("mail", "shop.test")
    box, server = start("pay-2", "shop.test")
    wait_probed(tracer, known)
    assert len(map_values(tracer, "listeners")) == 1
    with attacher_stopped(tracer):
        node.rig.write("pay-2/hosts", f"{box.ip} shop.test\n")
        server.wait_listening(node.port)
        send(node, box, "/first", tls=True)
    assert_of(tracer.one("/first"), box)
    assert len(guards(tracer)) == 2


@long
def test_the_users_probes_follow_each_image(node):
    entry = f"usdt:{node.rig.dir}/root/shop:shop:entry"
    tracer = trace(node, "--entry", entry, of="pay-*")
    assert "will be looked for" in tracer.stderr
    instances = []
    for version in ("v1", "v2"):
        known = guards(tracer)
        instances.append(Instance(node, f"pay-{version}", build_image(node, version)))
        instances[-1].start_shop(f"0.0.0.0:{node.port}")
        wait_probed(tracer, known)
    later = trace(node, "--entry", entry, of="pay-*")
    for instance in instances:
        send(node, instance.box, "/pay")
    for each in (tracer, later):
        assert [record["entry"] for record in each.wait(2)] == ["usdt", "usdt"]
    for instance in instances:
        instance.remove()


@long
def test_a_worker_in_a_container_of_its_own_is_probed(node):
    tracer = trace(node, "--done", f"usdt:{node.rig.dir}/root/shop:shop:done", of="pay-*")
    worker = Instance(node, "pay-worker", build_image(node, "v1")).start_shop(9000)
    wait_probed(tracer)
    assert probe_count(tracer) > 0
    worker.remove()


@long
@pytest.mark.guest("6.1")
def test_fifty_private_libraries_come_and_go(node):
    def held():
        [attacher] = tracer.children()
        return (len(guards(tracer)), len(descriptors(attacher)),
                *(len(map_values(tracer, name)) for name in ("servers", "listeners", "addresses")))

    tracer = trace(node)
    before, boxes = held(), []
    for number in range(50):
        boxes.append(node.docker(f"pay-{number}"))
        proxy(node, boxes[-1], None, tls=True)
    wait_for(lambda: len(guards(tracer)) == len(boxes), "a guard for each", 300)
    wait_probed(tracer)
    for number, box in enumerate(boxes):
        with connect(node, box, tls=True) as connection:
            connection.post(f"/{number}")
        assert_of(tracer.one(f"/{number}"), box)
    for box in boxes:
        box.remove()
    wait_for(lambda: held() == before, "everything to be released", 120)
    assert len(tracer.finish()) == len(boxes)
