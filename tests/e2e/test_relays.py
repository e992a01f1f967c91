"""A published port leads to its container. The long tests run Debian's real relays."""
import pytest

from doctor_answers import codes, doctor
from harness import HOOKLAG, post
from harness.node import claim_port
from relays import (REAL_ENV, conmon, docker_proxy, dockerd, real, real_docker_proxy, real_pasta,
                    real_rootlessport, stand_in, strayed_rootlessport)

WITH_SUBIDS = 'mount --bind "$0" /etc/subuid && mount --bind "$0" /etc/subgid && exec "$@"'


@pytest.fixture
def published():
    port, claim = claim_port()
    with claim:
        yield port


def serve(rig, node, name):
    box = node.docker(name)
    box.shop = rig.shop(listen=f"0.0.0.0:{node.port}", prefix=box.prefix)
    return box


def long(relay):
    return pytest.param(relay, marks=pytest.mark.long)


def refusal(rig, node, *flags):
    done = rig.run(*node.prefix, HOOKLAG, "trace", *flags, check=False)
    assert (done.returncode, done.stdout) == (2, ""), done
    [line] = done.stderr.splitlines()
    return line


def found(tracer, count):
    return [(record["path"], record["container"]) for record in tracer.finish(count)]


@pytest.mark.parametrize("relay", [docker_proxy, *map(long, [
    dockerd, conmon, strayed_rootlessport, real_docker_proxy, real_pasta, real_rootlessport])])
def test_a_trace_follows_the_port_to_the_next_container(rig, node, relay):
    other, old = serve(rig, node, "other"), serve(rig, node, "web-old")
    rig.shop(listen=node.port)
    holder = relay(rig, node, 8080, old)
    tracer = node.trace("--port", 8080)
    told, tracing = tracer.stderr.splitlines()
    assert all(words in told for words in ("port 8080", "web-old", str(node.port))), told
    assert tracing.endswith(" in web-old")
    post("/other", host=other.ip, port=node.port, tls=False)
    post("/host", port=node.port, tls=False)
    post("/old", port=8080, tls=False)
    tracer.wait(1)

    holder.close()
    old.remove()
    new, later = node.docker("web-new"), serve(rig, node, "later")
    relay(rig, node, 8080, new)
    rig.shop(listen=f"0.0.0.0:{node.port}", prefix=new.prefix)
    post("/later", host=later.ip, port=node.port, tls=False)
    post("/new", port=8080, tls=False)
    assert found(tracer, 2) == [("/old", "web-old"), ("/new", "web-new")]


@pytest.mark.parametrize("relay", [dockerd, conmon, strayed_rootlessport, *map(long, [
    docker_proxy, real_docker_proxy, real_pasta, real_rootlessport])])
def test_doctor_finds_the_container(rig, node, relay):
    serve(rig, node, "other")
    relay(rig, node, 8080, serve(rig, node, "web"))
    report = doctor(rig, "--port", 8080, prefix=node.prefix)
    assert [(each["name"], each["container"]) for each in report["processes"]] == [("shop", "web")]
    assert codes(report["notes"]) == ["relay"]


@pytest.mark.long
@pytest.mark.parametrize("inner", [True, False], ids=["inner port too", "published port alone"])
def test_any_namespace_records_a_relayed_callback_once(rig, node, published, inner):
    other, web = serve(rig, node, "other"), serve(rig, node, "web")
    docker_proxy(rig, node, published, web)
    tracer = node.trace("--netns", "any", "--port", published, *["--port", node.port] * inner)
    post("/other", host=other.ip, port=node.port, tls=False)
    post("/web", port=published, tls=False)
    assert found(tracer, 1 + inner) == [("/other", "other")] * inner + [("/web", "web")]


@pytest.mark.long
@pytest.mark.parametrize("inner", [True, False], ids=["inner port too", "published port alone"])
@pytest.mark.parametrize("relay", [docker_proxy, strayed_rootlessport])
def test_any_namespace_with_a_relay_that_comes_later(rig, node, published, inner, relay):
    tracer = node.trace("--netns", "any", "--port", published, *["--port", node.port] * inner)
    relay(rig, node, published, serve(rig, node, "web"))
    post("/web", port=published, tls=False)
    if not inner:
        warning = f"to web, on port {node.port}, which is not traced"
        tracer.wait_until(lambda: warning in tracer.stderr, "a warning")
    assert found(tracer, inner) == [("/web", "web")] * inner


@pytest.mark.long
def test_a_published_port_beside_one_of_the_host(rig, node, published):
    web, other = serve(rig, node, "web"), node.docker("other")
    rig.shop(listen=published)
    rig.shop(listen=f"0.0.0.0:{published}", prefix=other.prefix)
    docker_proxy(rig, node, 8080, web)
    tracer = node.trace("--port", f"8080,{published}")
    post("/other", host=other.ip, port=published, tls=False)
    post("/host", port=published, tls=False)
    post("/web", port=8080, tls=False)
    assert found(tracer, 2) == [("/host", None), ("/web", "web")]


@pytest.mark.long
def test_a_role_has_the_relay_itself_traced(rig, node):
    docker_proxy(rig, node, 8080, serve(rig, node, "web"))
    tracer = node.trace("--port", 8080, "--role", "docker-proxy=proxy")
    post(port=8080, tls=False)
    [record] = tracer.finish(1)
    assert [hop["name"] for hop in record["hops"]] == ["docker-proxy", "shop"]


@pytest.mark.long
def test_wait_outlasts_a_container_that_is_still_starting(rig, node):
    web = node.docker("web")
    conmon(rig, node, 8080, web)
    assert "web, where nothing listens yet" in refusal(rig, node, "--port", 8080)
    tracer = rig.spawn(*node.prefix, HOOKLAG, "trace", "--port", 8080, "--wait")
    tracer.wait_until(lambda: "waiting" in tracer.stderr, "it to wait")
    rig.shop(listen=f"0.0.0.0:{node.port}", prefix=web.prefix)
    tracer.wait_until(lambda: f"tracing port {node.port}: shop" in tracer.stderr, "it to trace")


def test_what_cannot_be_followed_gives_the_flag(rig, node, published):
    web = serve(rig, node, "web")
    assert refusal(rig, node, "--port", node.port).endswith("open in web; add --container web")

    stand_in(rig, node, "slirp4netns", node.port, web)
    assert f"--container web --port {node.port}" in refusal(rig, node, "--port", node.port)

    rig.shop(listen=f"0.0.0.0:{published}", prefix=web.prefix)
    conmon(rig, node, 8080, web)
    line = refusal(rig, node, "--port", 8080)
    assert all(words in line for words in (str(node.port), str(published), "--container web"))


@pytest.mark.long
def test_rootless_docker(rig, node):
    """The engine and its docker-proxy are inside RootlessKit, and root's engine has the same IP."""
    serve(rig, node, "roots")
    script = rig.write("engine.sh", f"""
        set -e
        unshare --net {rig.files.receiver("shop")} --listen 0.0.0.0:{node.port} &
        while [ "$(readlink /proc/$!/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep .05; done
        ip link add name veth type veth peer name eth0 netns $!
        ip address add 10.0.0.1/24 dev veth && ip link set veth up
        nsenter --net --target $! sh -c 'ip address add 10.0.0.2/24 dev eth0; ip link set eth0 up'
        echo $! && exec {real("usr/sbin/docker-proxy")} -host-ip 127.0.0.1 -host-port 8080 \\
            -container-ip 10.0.0.2 -container-port {node.port} 3>/dev/null""")
    engine = rig.spawn("unshare", "--mount", "sh", "-c", WITH_SUBIDS,
                       rig.write("subids", "root:100000:65536\n"),
                       real("usr/bin/rootlesskit"), "--net=slirp4netns", "--port-driver=builtin",
                       "--disable-host-loopback", "--publish=0.0.0.0:8080:8080/tcp",
                       f"--state-dir={rig.dir}/state", "sh", script, env=REAL_ENV)
    engine.wait_until(lambda: engine.stdout and "ready" in engine.stderr, "the container")
    report = doctor(rig, "--port", 8080, prefix=node.prefix)
    assert [int(engine.stdout) in each["pids"] for each in report["processes"]] == [True]
