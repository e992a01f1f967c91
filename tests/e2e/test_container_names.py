"""Each record names the container and the pod of its own process."""
import json
import os
import shutil
import signal
import socket
import time
from pathlib import Path

import pytest
from guards import bpf_objects
from harness import Connection, assert_fields, post, request, wait_for
from harness.container import Container
from harness.process import children_of

NO_CONTAINER = {"container": None, "container_id": None, "pod": None, "pod_namespace": None}


def serve(rig, box, port=8080, *flags):
    return rig.shop(*flags, listen=f"0.0.0.0:{port}", prefix=box.prefix)


def post_to(box, path="/pay", port=8080):
    return post(path, host=box.ip, port=port, tls=False)


def namer_of(tracer):
    [attacher] = tracer.children()
    [pid] = [pid for pid in children_of(attacher)
             if Path(f"/proc/{pid}/comm").read_text() == "hooklag-names\n"]
    return pid


@pytest.mark.vm
def test_each_hop_has_its_own_container(rig, node):
    ingress, app = node.pod("ingress-x2k4q", "edge", "controller"), node.docker("shop-app-1")
    rig.run("sysctl", "net.ipv4.ip_forward=1")
    serve(rig, app)
    rig.nginx(f"proxy_pass http://{app.ip}:8080;", prefix=ingress.prefix)
    tracer = node.trace("--netns", ingress.netns, "--port", 443)
    assert post(host=ingress.ip).status == 200
    [record] = tracer.finish(1)
    assert_fields(record, **ingress.fields)
    assert_fields(record["hops"][0], **ingress.fields)
    assert_fields(record["hops"][1], **app.fields)
    assert "never-shown" not in tracer.stdout + tracer.stderr


@pytest.mark.long
def test_a_server_in_no_container_has_no_name(rig):
    """A network namespace does not make one, nor does a pid namespace beside it."""
    box = Container(rig)
    serve(rig, box)
    rig.nginx(f"proxy_pass http://{box.ip}:8080;")
    tracer = rig.trace("--port", 443)
    post()
    [record] = tracer.finish(1)
    for part in record, *record["hops"]:
        assert_fields(part, **NO_CONTAINER)


def test_a_container_that_is_gone_before_hooklag_looks_keeps_its_id(rig, node):
    rig.nginx("proxy_pass http://10.0.0.2:8080;", listen=80)
    tracer = node.trace("--port", 80)
    with tracer.paused():
        app = node.docker("shop-app-1")
        serve(rig, app)
        assert post(port=80, tls=False).status == 200
        app.remove()
        namer = namer_of(tracer)
        os.kill(namer, signal.SIGCONT)
        wait_for(lambda: "poll" in Path(f"/proc/{namer}/wchan").read_text(), "the namer to rest")
    [record] = tracer.finish(1)
    assert_fields(record["hops"][1], container=app.id[:12], container_id=app.id)


@pytest.mark.long
def test_a_stopped_attacher_holds_no_name_back(rig, node):
    rig.nginx("proxy_pass http://10.0.0.2:8080;", listen=80)
    tracer = node.trace("--port", 80)
    [attacher] = tracer.children()
    os.kill(attacher, signal.SIGSTOP)
    app = node.pod("pay-0")
    serve(rig, app)
    post(port=80, tls=False)
    assert_fields(tracer.one("/callback")["hops"][1], **app.fields)
    os.kill(attacher, signal.SIGCONT)


@pytest.mark.long
def test_a_record_waits_for_the_kubelets_link(rig, node):
    rig.nginx("proxy_pass http://10.0.0.2:8080;")
    app = node.pod("pay-0")
    [link] = app.state_files
    link.unlink()
    tracer = node.trace("--port", 443)
    serve(rig, app)
    post()
    time.sleep(0.15)
    link.touch()
    assert_fields(tracer.one("/callback")["hops"][1], **app.fields)


def test_what_was_never_accepted_has_the_listeners_container(rig, node):
    app = node.pod("pay-0")
    shop = serve(rig, app, 8080, "--backlog", 0)
    tracer = node.trace("--netns", app.netns, "--port", 8080)
    with shop.paused(), Connection(8080, host=app.ip, tls=False) as queued:
        queued.send(request())
        with pytest.raises(TimeoutError):
            socket.create_connection((app.ip, 8080), 0.3)
        [overflow] = tracer.wait(1, "connection", outcome="backlog_overflow")
        [unread] = tracer.finish()
    assert_fields(overflow, **app.fields)
    assert_fields(unread, method=None, **app.fields)


@pytest.mark.long
def test_counts_name_their_container(rig, node):
    app = node.docker("shop-web-1")
    rig.nginx("return 204;", listen=["443 ssl", 80], prefix=app.prefix)
    tracer = node.trace("--netns", app.netns, "--port", 443, "--port", 80)
    with Connection(443, host=app.ip, tls=False) as connection:
        connection.send(b"\x16\x03\x01\x00\x08" + bytes(8))
        connection.socket.recv(100)
    with Connection(80, host=app.ip, tls=False) as connection:
        connection.send(b"\x00\x01 is no request of any protocol that hooklag reads\r\n\r\n")
        connection.socket.recv(100)
    assert_fields(tracer.wait(1, "connection")[0], **app.fields)
    assert_fields(tracer.wait(1, "unseen")[0], **app.fields)


def test_replicas_that_no_engine_made_go_by_their_host_names(rig):
    def start(name):
        shop = rig.shop(listen=str(rig.dir / f"{name}.sock"), prefix=[
            "unshare", "--net", "--uts", "--pid", "--fork", "--kill-child",
            "sh", "-c", 'hostname "$0" && exec "$@"', name])
        return shop.children()[0]

    host = socket.gethostname()
    named, plain = start("pay-a"), start(host)
    for name in "pay-a", host:
        os.chmod(rig.dir / f"{name}.sock", 0o777)
    rig.nginx(f"proxy_pass http://unix:{rig.dir}/pay-a.sock;",
              server=f"location /plain {{ proxy_pass http://unix:{rig.dir}/{host}.sock; }}")
    tracer = rig.trace("--port", 443)
    post("/named"), post("/plain")
    assert_fields(tracer.one("/named")["hops"][1], container="pay-a", container_id=f"pid-{named}")
    assert_fields(tracer.one("/plain")["hops"][1], container=f"pid-{plain}")


def test_the_trace_ends_if_the_namer_dies(rig):
    tracer = rig.trace_shop()
    os.kill(namer_of(tracer), signal.SIGKILL)
    assert tracer.wait_exit() == 2
    assert "hooklag-names died" in tracer.stderr
    assert not tracer.records("loss")


def test_a_container_that_is_not_chosen_has_no_record_before_its_verdict(rig, node):
    tracer = node.trace("--container", "pay", "--port", node.port)
    [attacher] = tracer.children()
    os.kill(attacher, signal.SIGSTOP)
    other, chosen = node.pod("payroll-0"), node.pod("pay-7d9f8b6c5-x2k4q")
    for app in other, chosen:
        serve(rig, app, node.port)
        assert post_to(app, port=node.port).status == 200
    tracer.wait(1)
    os.kill(attacher, signal.SIGCONT)
    [record] = tracer.finish()
    assert_fields(record, **chosen.fields)
    assert not tracer.records("loss")


@pytest.mark.long
def test_two_containers_on_one_port_of_the_hosts_network(rig, node):
    other, chosen = node.docker("other"), node.docker("chosen")
    for app, ip in (other, "127.0.0.1"), (chosen, "127.0.0.2"):
        rig.shop(listen=f"{ip}:{node.port}", prefix=[w for w in app.prefix if w != "--net"])
    tracer = node.trace("--container", "chosen", "--port", node.port)
    for ip in "127.0.0.1", "127.0.0.2":
        assert post(host=ip, port=node.port, tls=False).status == 200
    [record] = tracer.finish(1)
    assert_fields(record, **chosen.fields)


@pytest.mark.long
def test_a_container_is_chosen_by_its_host_name(rig, node):
    tracer = node.trace("--container", "pay-a", "--port", node.port)
    for number, name in enumerate(["pay-b", "pay-a"]):
        box = Container(rig, number)
        rig.shop(listen=f"0.0.0.0:{node.port}", prefix=[
            *box.prefix, "unshare", "--uts", "sh", "-c", 'hostname "$0" && exec "$@"', name])
        time.sleep(1)
        post_to(box, port=node.port)
    [record] = tracer.finish(1)
    assert record["container"] == "pay-a"


@pytest.mark.long
def test_the_kernels_table_of_tenants_shrinks_again(rig, node):
    def count():
        [number] = [number for kind, number in bpf_objects([namer_of(tracer)]) if kind == "map"
                    and "name tenants " in rig.run("bpftool", "map", "show", "id", number).stdout]
        return len(json.loads(rig.run("bpftool", "-j", "map", "dump", "id", number).stdout))

    tracer = node.trace("--netns", "any", "--port", node.port)
    before, expected = count(), []
    for number in range(20):
        app = node.docker(f"shop-app-{number}")
        serve(rig, app, node.port)
        post_to(app, port=node.port)
        app.remove()
        expected.append(app.fields)
    records = tracer.wait(len(expected))
    assert [{name: record[name] for name in NO_CONTAINER} for record in records] == expected
    tracer.wait_until(lambda: count() == before, "the tenants to be forgotten")


@pytest.mark.long
def test_a_relay_that_takes_over_a_plain_traces_port_has_records(rig):
    first = rig.shop()
    tracer = rig.trace("--port", 8080)
    first.close()
    relay = shutil.copy(rig.files.receiver("shop"), rig.dir / "docker-proxy")
    server = rig.spawn(relay, "--listen", 8080)
    server.wait_until(lambda: "ready" in server.stderr, "the server to start")
    post(port=8080)
    [record] = tracer.finish(1)
    assert record["hops"][0]["name"] == "docker-proxy"
