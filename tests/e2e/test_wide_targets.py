"""What --netns any and --container find, what they say, and which of them may share a database."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

from doctor_answers import codes, doctor
from harness import HOOKLAG, post, stacks
from harness.node import IN_CGROUP, claim_port
from harness.process import wait_for
from relays import docker_proxy


def serve(rig, node, box, port=None):
    box.shop = rig.shop(listen=f"0.0.0.0:{port or node.port}", prefix=box.prefix)
    return box


def run(rig, node, *arguments):
    return rig.run(*node.prefix, HOOKLAG, *arguments, check=False)


def tracing_line(tracer):
    return next(line for line in tracer.stderr.splitlines() if "tracing" in line)


@pytest.mark.parametrize("command", ["trace", "doctor"])
def test_flags_that_contradict_each_other(rig, command):
    for flags, says in [
        (("--netns", "any"), "no port given"),
        (("--netns", "any", "--pid", 1), "--pid and --netns"),
        (("--container", "web", "--pid", 1), "--pid and --container"),
        (("--container", "web", "--netns", "/run/netns/a"), "leave out --netns"),
        (("--container", ""), "one name, pod or id"),
        (("--container", "web,api"), "repeat it"),
        ([f"--container=web-{number}" for number in range(17)], "at most 16"),
    ]:
        done = rig.hooklag(command, *flags)
        assert done.returncode == 2 and says in done.stderr, done


def test_doctor_names_each_server(rig, node):
    boxes = [serve(rig, node, node.docker("web-1")), serve(rig, node, node.pod("pay-0"))]
    rig.shop(listen=node.port)
    report = doctor(rig, "--netns", "any", "--port", node.port, prefix=node.prefix)
    expected = [dict.fromkeys(boxes[0].fields), *(box.fields for box in boxes)]
    for key in "processes", "listeners":
        found = [{field: each[field] for field in expected[0]} for each in report[key]]
        assert sorted(found, key=str) == sorted(expected, key=str)
    assert len(report["usdt"]) == len(set(report["usdt"])) > 0


def test_a_pattern_gives_the_ports_of_its_containers(rig, node):
    name = f"web-{node.port}"
    web = serve(rig, node, node.docker(name))
    serve(rig, node, node.docker("other"), 9000)
    done = run(rig, node, "trace", "--container", f"wbe-{node.port}")
    assert done.returncode == 2 and "add --port" in done.stderr, done
    tracer = node.trace("--container", name)
    assert tracing_line(tracer).startswith(f"hooklag: tracing port {node.port}: shop (app")
    assert tracing_line(tracer).endswith(f" in {name}")
    post(host=web.ip, port=node.port, tls=False)
    assert [record["container"] for record in tracer.finish(1)] == [name]


def test_it_starts_before_any_server_and_keeps_the_database_to_itself(rig, node):
    other, database = serve(rig, node, node.docker("other")), rig.dir / "callbacks.db"
    config = rig.write("hooklag.conf", f"port = {node.port}\ncontainer = pay-*\ncontainer = api\n")
    tracer = node.trace("--config", config, "--wait", "--db", database)
    assert "nothing listens yet in a container that matches 'pay-*'" in tracing_line(tracer)
    assert tracing_line(tracer).endswith("other containers do: other")

    pay = serve(rig, node, node.docker("pay-1"))
    for flags in (["--netns", "any"], ["--container", "pay-1"], ["--container", "api"],
                  ["--netns", pay.netns]):
        done = run(rig, node, "trace", "--port", node.port, *flags, "--db", database)
        assert done.returncode == 2 and f"(pid {tracer.pid}) already writes" in done.stderr, done
    node.trace("--port", node.port, "--netns", other.netns, "--db", database)


@pytest.mark.long
@pytest.mark.parametrize("first, second, may_share", [
    ("any", "any", False), ("any", "a", False), ("a", "any", False),
    ("any", "netns", False), ("netns", "any", False), ("netns", "a", False),
    ("a", "b", True), ("b", "netns", True), ("netns", "b", True), ("any", "elsewhere", True),
    ("published", "a", False), ("a", "published", False), ("published", "netns", False),
    ("published", "published", False), ("published", "any", False), ("published", "b", True),
])
def test_which_traces_share_a_database(rig, node, first, second, may_share):
    a = serve(rig, node, node.docker("a"))
    serve(rig, node, node.docker("b"))
    docker_proxy(rig, node, 8080, a)
    rig.shop(listen=9000)
    port = ["--port", node.port]
    flags = {"any": [*port, "--netns", "any"], "netns": [*port, "--netns", a.netns],
             "a": [*port, "--container", "a"], "b": [*port, "--container", "b"],
             "published": ["--port", 8080], "elsewhere": ["--port", 9000]}
    database = ["--db", rig.dir / "callbacks.db"]
    node.trace(*flags[first], *database)
    done = run(rig, node, "trace", *flags[second], *database, "--duration", "10ms")
    assert (done.returncode, "already writes" in done.stderr) == (
        (0, False) if may_share else (2, True)), done


@pytest.mark.long
def test_a_container_needs_only_one_of_the_ports(rig, node):
    port, claim = claim_port()
    with claim:
        serve(rig, node, node.docker("web"))
        report = doctor(rig, "--netns", "any", "--port", f"{port},{node.port}", prefix=node.prefix)
        assert [each["container"] for each in report["listeners"]] == ["web"]
        report = doctor(rig, "--netns", "any", "--port", port, status=1, prefix=node.prefix)
        assert codes(report["problems"]) == ["no_listener"]


@pytest.mark.long
def test_doctor_stays_short_with_fifty_replicas(rig, node):
    pods = [serve(rig, node, node.pod(f"pay-{number}"), 8080) for number in range(50)]
    for pod in pods:
        rig.nginx(listen=node.port, prefix=pod.prefix)
    done = run(rig, node, "doctor", "--container", "shop/*", "--port", node.port)
    assert done.returncode == 0, done
    assert {f"shop/{pod.fields['pod']}" for pod in pods} <= set(re.split("[, \n]", done.stdout))
    assert "in container app of the same 50\n" in done.stdout and "Note:" not in done.stdout
    assert len(done.stdout.splitlines()) < 60
    assert max(map(len, done.stdout.splitlines())) <= 100


@pytest.mark.long
def test_a_survey_holds_no_namespace(rig, node):
    """A namespace's veth goes only once nothing holds that namespace."""
    web, other = serve(rig, node, node.docker("web")), serve(rig, node, node.docker("other"))
    node.trace("--container", "web", "--port", node.port, "--db", rig.dir / "callbacks.db")
    for box in web, other:
        box.remove()
    wait_for(lambda: len(json.loads(rig.run("ip", "-json", "link").stdout)) == 1, "the veths to go")


def probed_files(tracer):
    """The inodes of the files that the attacher holds open, as it does each that it probes."""
    return {os.stat(fd).st_ino for child in tracer.children()
            for fd in Path(f"/proc/{child}/fd").iterdir() if fd.is_file()}


@pytest.mark.long
def test_the_hosts_servers_are_not_probed_for_a_container_in_its_network(rig, node):
    web = node.docker("web")
    stacks.php_fpm(rig, 9000)
    nginx = rig.nginx("proxy_pass http://$arg_to;", listen=node.port,
                      prefix=["sh", "-c", IN_CGROUP, web.cgroup])
    for flags, is_found in (["--container", "web"], False), (["--netns", "any"], True):
        report = doctor(rig, *flags, "--port", node.port, prefix=node.prefix)
        assert any("php" in each["name"] for each in report["processes"]) == is_found
    nginx.close()


@pytest.mark.long
def test_an_entry_probe_is_looked_for_inside_the_containers(rig, node):
    """Each container has another file at one path, and so has the host."""
    folder = rig.dir / "srv"
    folder.mkdir()
    hosts = shutil.copy(rig.files.receiver("shop"), folder / "shop")

    def start(name):
        box = node.docker(name)
        rig.run(*box.prefix, "sh", "-c", 'mount -t tmpfs tmpfs "$0" && cp "$1" "$0"', folder,
                rig.files.receiver("shop"))
        shop = rig.spawn(*box.prefix, hosts, "--listen", f"0.0.0.0:{node.port}")
        shop.wait_until(lambda: "ready" in shop.stderr, "the shop to start")
        return box

    flags = ["--container", "web-*", "--port", node.port, "--entry", f"usdt:{hosts}:shop:entry"]
    early = node.trace(*flags)
    boxes = [start("web-1"), start("web-2")]
    late = node.trace(*flags)
    for box in boxes:
        post(host=box.ip, port=node.port, tls=False)
    for tracer in early, late:
        assert os.stat(hosts).st_ino not in probed_files(tracer)
        assert [record["entry"] for record in tracer.finish(2)] == ["usdt"] * 2
