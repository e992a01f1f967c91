"""A probe never outlives the bytes that it was placed for, and never holds a deploy up.

Linux 7.3 refuses a stale breakpoint by itself. The older kernels in the guests do not.
"""
import itertools
import os
import shutil
import signal
import time
from pathlib import Path

import pytest

from guards import probe_count
from harness import IN_GUEST, ROOT, Connection, assert_joined, post, stacks, wait_for
from harness.tracer import guards

MOMENT_S = 10 if IN_GUEST else 6


def overwrite(source, path):
    """As tar --overwrite does. A lease on the file would make this fail."""
    data = source.read_bytes()
    began = time.monotonic()
    descriptor = os.open(path, os.O_WRONLY | os.O_TRUNC | os.O_NONBLOCK)
    assert time.monotonic() - began < MOMENT_S
    with os.fdopen(descriptor, "wb") as file:
        file.write(data)


def rename_over(source, path):
    os.rename(shutil.copy(source, f"{path}.new"), path)


class Server:
    """A receiver with two builds, of which one at a time is at `path`."""

    def __init__(self, rig, name, port, *arguments, folder=None):
        self.rig, self.port, self.arguments = rig, port, arguments
        self.builds = itertools.cycle(map(rig.files.receiver, (name, f"{name}-next")))
        self.path = (folder or rig.dir) / name
        shutil.copy(next(self.builds), self.path)
        self.start()

    def start(self):
        self.process = self.rig.spawn(self.path, *self.arguments).wait_listening(self.port)

    def stop(self):
        self.process.close()
        wait_for(lambda: not self.rig.run("ss", "-Hltn", f"sport = {self.port}").stdout,
                 "the server's last process to end")

    def deploy(self, install=overwrite):
        self.stop()
        install(next(self.builds), self.path)
        self.start()


def go_server(rig, **named):
    return Server(rig, "shop-go", 443, "tcp", "127.0.0.1:443", rig.files.cert, rig.files.key,
                  **named)


def c_server(rig, **named):
    return Server(rig, "shop", 8080, "--listen", 8080, **named)


def send_through_deploys(server, deploys, **where):
    paths = []
    for deploy in range(deploys + 1):
        if deploy:
            server.deploy()
        for serial in range(3):
            paths.append(f"/{deploy}/{serial}")
            assert post(paths[-1], **where).status == 200
    return paths


def assert_recorded_once(tracer, paths, entry):
    records = tracer.finish(len(paths))
    assert [(each["path"], each["status"], each["entry"]) for each in records] == [
        (path, 200, entry) for path in paths]
    assert tracer.records("unseen") == tracer.records("loss", where="kernel") == []
    assert tracer.summary["unbound_probes"] == 0


@pytest.mark.vm
def test_a_go_server_is_overwritten_in_place(rig):
    server = go_server(rig)
    tracer = rig.trace("--port", 443)
    probes = probe_count(tracer)
    paths = send_through_deploys(server, 2)
    wait_for(lambda: probe_count(tracer) == probes > 0, "as many probes as before")
    assert_recorded_once(tracer, paths, "uprobe")


@pytest.mark.parametrize("entry, probe", [
    pytest.param("usdt", "shop:entry", marks=pytest.mark.vm),
    pytest.param("uprobe", "shop_handle", marks=pytest.mark.guest("5.10", "6.1"))])
def test_a_c_server_with_an_entry_probe_is_overwritten_in_place(rig, entry, probe):
    server = c_server(rig)
    tracer = rig.trace("--port", 8080, "--entry", f"{entry}:{server.path}:{probe}")
    assert_recorded_once(tracer, send_through_deploys(server, 2, port=8080), entry)


@pytest.mark.guest("5.10", "6.1")
def test_libssl_is_overwritten_in_place_by_another_version(rig):
    newer = shutil.copytree(ROOT / "build/vm/openssl-3.5", rig.dir / "lib")
    versions = [shutil.copy(newer / "libssl.so.3", rig.dir / "3.5"), rig.files.libssl]
    server = stacks.tls_styles(rig, "bio", newer)
    tracer = rig.trace("--port", 443)
    for serial, version in enumerate(versions[::-1]):
        server.close()
        overwrite(version, newer / "libssl.so.3")
        server = stacks.tls_styles(rig, "bio", newer)
        assert post(f"/{serial}").status == 200
    assert_recorded_once(tracer, ["/0", "/1"], "read")


@pytest.mark.parametrize("app, program, entry", [
    (stacks.php_fpm, "/usr/sbin/php-fpm8.2", "usdt"), (stacks.node, "/usr/bin/node", "read")])
def test_a_runtime_is_overwritten_in_place(rig, app, program, entry):
    def start():
        return app(rig, 443, tls=True) if app is stacks.node else app(rig, 8080)
    server = start()
    if app is not stacks.node:
        stacks.nginx_for(rig, app, 8080)
    tracer = rig.trace("--port", 443)
    assert post("/old").status == 200
    server.close()
    copy = rig.files.private(program)
    wait_for(lambda: rig.run("cp", program, copy, check=False).returncode == 0, "it to end")
    start()
    assert post("/new").status == 200
    assert_recorded_once(tracer, ["/old", "/new"], entry)


def freezer(rig, tracer):
    """Moves the trace into a cgroup of its own. Returns a function that freezes or thaws it."""
    root = Path("/sys/fs/cgroup")
    rig.run("mount", "-t", "cgroup2", "none", root)
    (root / "trace").mkdir()
    for pid in (tracer.pid, *tracer.children(), *guards(tracer)):
        (root / "trace/cgroup.procs").write_text(str(pid))
    return lambda stops: (root / "trace/cgroup.freeze").write_text(str(int(stops)))


@pytest.mark.parametrize("stopped", [
    pytest.param("everything", marks=pytest.mark.vm), "the attacher",
    pytest.param("its cgroup", marks=pytest.mark.guest("5.10", "6.1"))])
def test_a_deploy_while_hooklag_is_stopped(rig, stopped):
    server = go_server(rig)
    tracer = rig.trace("--port", 443)
    probes = probe_count(tracer)
    server.stop()
    set_stopped = freezer(rig, tracer) if stopped == "its cgroup" else lambda stops: os.kill(
        -tracer.pid if stopped == "everything" else tracer.children()[0],
        signal.SIGSTOP if stops else signal.SIGCONT)
    set_stopped(True)
    overwrite(next(server.builds), server.path)
    began = time.monotonic()
    server.path.open("rb").close()
    assert time.monotonic() - began < MOMENT_S
    server.start()
    assert post("/meanwhile").status == 200

    set_stopped(False)
    tracer.wait_until(lambda: "were away" in tracer.stderr and probe_count(tracer) == probes,
                      "new probes")
    tracer.wait_until(lambda: tracer.records(opaque=True) or tracer.records("unseen") or
                      tracer.records("loss", where="table"), "the unread request to be counted")
    tracer.wait(1, "loss", where="kernel")
    assert post("/later").status == 200
    assert tracer.one("/later")["entry"] == "uprobe"


def test_a_file_that_is_overwritten_before_its_first_probe_leaves_no_gap(rig):
    server = c_server(rig)
    tracer = rig.trace("--port", 8080, "--entry", f"usdt:{server.path}:shop:entry")
    # The attacher calls socketpair after it has read a new file, and before it starts the guard.
    pause = rig.spawn("strace", "-p", tracer.children()[0], "-e", "trace=socketpair",
                      "-e", "inject=socketpair:delay_enter=60s")
    pause.wait_until(lambda: "attached" in pause.stderr, "strace to attach")
    server.deploy(rename_over)
    pause.wait_until(lambda: "socketpair(" in pause.stderr, "the attacher to read the new file")
    server.deploy()
    answer = rig.background(post, "/during?sleep=2000", port=8080)
    time.sleep(0.2)
    pause.close()
    assert answer.result().status == 200
    wait_for(lambda: probe_count(tracer) == len(guards(tracer)) == 1, "a single probe")
    post("/later", port=8080)
    assert tracer.one("/later")["entry"] == "usdt"
    assert [each["path"] for each in tracer.finish()] == ["/during", "/later"]
    assert tracer.records("loss", where="kernel") == [] and "were away" not in tracer.stderr


@pytest.mark.vm
def test_the_gate_outlasts_the_probes_of_a_killed_guard(rig):
    server = go_server(rig)
    tracer = rig.trace("--port", 443)
    server.stop()
    overwriting = os.open(server.path, os.O_WRONLY)
    os.killpg(tracer.pid, signal.SIGSTOP)
    with os.fdopen(overwriting, "wb") as file:
        file.write(next(server.builds).read_bytes())
    # The new program is already waiting to start as the guard dies.
    server.start()
    assert all(post().status == 200 for _ in range(3))


def test_a_connection_that_outlives_a_guard_is_followed_again(rig):
    tracer = rig.trace_shop()
    probes = probe_count(tracer)
    with Connection() as connection:
        connection.post("/before")
        tracer.one("/before")
        answer = rig.background(connection.post, "/during?sleep=2500&status=201")
        time.sleep(0.2)
        os.killpg(tracer.pid, signal.SIGSTOP)
        assert answer.result().status == 201
        os.killpg(tracer.pid, signal.SIGCONT)
        tracer.wait_until(lambda: tracer.stderr.count("were away") == 2
                          and probe_count(tracer) == probes, "new probes")
        time.sleep(0.2)
        connection.post("/after?status=202")
    assert_joined(tracer.one("/after"), 202, entry="usdt")
    assert [record["path"] for record in tracer.finish()] == ["/before", "/after"]
    assert tracer.records("loss", where="table")


def test_ctrl_z_leaves_the_probes_in_place(rig):
    tracer = rig.trace_shop()
    holders = guards(tracer)
    for pid in (tracer.pid, *tracer.children()):
        os.kill(pid, signal.SIGSTOP)
    for pid in holders:
        os.kill(pid, signal.SIGTSTP)
    assert post("/pay?sleep=2000").status == 200
    os.killpg(tracer.pid, signal.SIGCONT)
    assert_joined(tracer.one("/pay"), entry="usdt")
    assert guards(tracer) == holders


@pytest.mark.parametrize("deleted, least_s, most_s", [(True, 0, 4), (False, 8, 15)])
def test_probes_leave_when_nothing_needs_them(rig, deleted, least_s, most_s):
    server = go_server(rig)
    tracer = rig.trace("--port", 443)
    assert probe_count(tracer)
    server.stop()
    began = time.monotonic()
    if deleted:
        server.path.unlink()
    wait_for(lambda: not guards(tracer), "the probes to leave")
    assert least_s <= time.monotonic() - began <= most_s

    shutil.copy(next(server.builds), server.path)
    server.start()
    wait_for(lambda: post("/back").status == 200 and tracer.records(path="/back"), "a record")


@pytest.mark.long
def test_probes_stay_while_a_worker_outlives_the_process_that_was_seen(rig):
    stacks.gunicorn_sync(rig, 443, tls=True, flags=["--max-requests", 1])
    tracer = rig.trace("--port", 443)
    holders = guards(tracer)
    assert all(post().status == 200 for _ in range(4))
    time.sleep(12)
    assert guards(tracer) == holders != []


def test_a_workers_probe_follows_its_new_build(rig):
    worker = Server(rig, "shop", 9000, "--listen", 9000)
    rig.shop()
    tracer = rig.trace("--port", 8080, "--id", "json:id",
                       "--done", f"usdt:{worker.path}:shop:done,id=arg0")
    [old] = guards(tracer)
    worker.deploy(rename_over)
    wait_for(lambda: len(guards(tracer)) == 1 and old not in guards(tracer) and probe_count(tracer),
             "the probe to move")
    post(body='{"id": "evt_1"}', port=8080)
    tracer.wait(1)
    post("/work?id=evt_1", port=9000)
    tracer.wait(1, "mark")


@pytest.mark.guest("5.10", "6.1")
def test_a_release_can_be_unmounted(rig):
    volume = rig.dir / "volume"
    volume.mkdir()
    rig.run("mount", "-t", "tmpfs", "none", volume)
    server = c_server(rig, folder=volume)
    tracer = rig.trace("--port", 8080, "--entry", f"usdt:{server.path}:shop:entry")
    server.stop()
    assert probe_count(tracer) == 1
    rig.run("umount", volume)


@pytest.mark.guest("5.10", "newest")
def test_containers_of_one_image_share_their_probes(rig):
    image = rig.dir / "image"
    image.mkdir()
    shutil.copy(rig.files.receiver("shop-go"), image)
    roots = [rig.dir / f"root{number}" for number in range(2)]
    for port, root in zip((443, 8443), roots):
        for each in (root, f"{root}.upper", f"{root}.work"):
            os.mkdir(each)
        rig.run("mount", "-t", "overlay", "none", root, "-o",
                f"lowerdir={image},upperdir={root}.upper,workdir={root}.work")
        rig.spawn(root / "shop-go", "tcp", f"127.0.0.1:{port}", rig.files.cert,
                  rig.files.key).wait_listening(port)
    tracer = rig.trace("--port", 443, "--port", 8443)
    rig.run("umount", "--lazy", *roots)
    assert len(guards(tracer)) == 1
    assert post("/a").status == post("/b", port=8443).status == 200
    assert_recorded_once(tracer, ["/a", "/b"], "uprobe")


@pytest.mark.guest("5.10", "6.1")
@pytest.mark.parametrize("deploys", [4, pytest.param(1000, marks=pytest.mark.long)])
def test_many_deploys_meet_no_limit_and_double_no_probe(rig, deploys):
    def keep_the_old_release(source, path):
        os.rename(path, f"{path}.{serial}")
        shutil.copy(source, path)

    server = c_server(rig)
    tracer = rig.trace("--port", 8080, "--entry", f"usdt:{server.path}:shop:entry")
    for serial in range(deploys):
        server.deploy([overwrite, rename_over, overwrite, keep_the_old_release][serial % 4])
        assert post(f"/{serial}", port=8080).status == 200
    wait_for(lambda: probe_count(tracer) == len(guards(tracer)) == 1, "a single probe")
    post("/last", port=8080)
    records = tracer.finish(deploys + 1)
    assert [each["path"] for each in records] == [*(f"/{n}" for n in range(deploys)), "/last"]
    assert records[-1]["entry"] == "usdt" and "limit" not in tracer.stderr
