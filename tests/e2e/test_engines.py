"""hooklag and its image beside real containers. These run only in a guest:

    scripts/vmtest --systemd --kernel 6.1 -k docker
"""
import json
import re
from pathlib import Path

import pytest

from harness import DELAY_MS, assert_delay, assert_fields, assert_joined, post, wait_for
from harness.engines import ARCHIVE, GRANTS, SHOP_IMAGE, STATIC, Engine, run

pytestmark = [pytest.mark.engines, pytest.mark.long]
both_engines = pytest.mark.parametrize("engine", ["docker", "podman"], indirect=True)
WIDE = ["--netns", "any", "--port", 443]
NOT_ROOT = ["--user=1234", "--sysctl=net.ipv4.ip_unprivileged_port_start=0"]


@pytest.fixture
def engine(request, tmp_path):
    with Engine(getattr(request, "param", "docker"), tmp_path) as made:
        yield made


def assert_traced(tracer, shop, path, **route):
    """A callback over TLS is read, followed to its handler, and given to its container."""
    assert post(f"{path}?sleep={DELAY_MS}", **route or {"host": shop.ip}).status == 200
    record = tracer.one(path)
    assert_joined(record, container=shop.name, container_id=shop.id, pod=None, host="guest")
    assert_delay(record, "handler")


def wait_probed(tracer, shop, **route):
    """A new container's library may be probed a moment after its first request."""
    def is_read():
        assert post("/warm", **route or {"host": shop.ip}).status == 200
        return tracer.records(path="/warm", container_id=shop.id)
    tracer.wait_until(is_read, f"TLS to be read in {shop.name}")


def status_of(name):
    [pid] = run("pgrep", "--exact", name).stdout.split()
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.split() for key, _, value in (line.partition(":") for line in lines)}


@pytest.mark.guest("6.1")
def test_containerd_and_skopeo_take_the_archive(tmp_path):
    version = run(STATIC, "--version").stdout
    name = f"localhost/hooklag:{version.split()[1]}"
    run("systemctl", "start", "containerd")
    run("ctr", "images", "import", ARCHIVE)
    assert run("ctr", "run", "--rm", name, "once", "hooklag", "--version").stdout == version
    for form in "oci-archive", "docker-archive":
        run("skopeo", "copy", f"{form}:{ARCHIVE}", f"dir:{tmp_path / form}")
        labels = json.loads(run("skopeo", "inspect", f"dir:{tmp_path / form}").stdout)["Labels"]
        assert labels["org.opencontainers.image.version"] == version.split()[1]


@both_engines
def test_the_image_traces_a_neighbour_and_its_replacement(engine, tmp_path):
    first = engine.shop("shop-1", *NOT_ROOT)
    volume = f"--volume={tmp_path}/data:/var/lib/hooklag"
    (tmp_path / "data").mkdir()
    tracer = engine.trace("--container", "shop-*", "--port", 443, "--db", "callbacks.db",
                          options=[volume, "--name=hooklag"])
    assert tracer.stderr.startswith("hooklag: tracing")
    collector = status_of("hooklag")
    assert {*collector["Uid"], *collector["Gid"]} == {"65534"}
    assert collector["CapPrm"] == ["0" * 16]
    assert_traced(tracer, first, "/first")

    other = engine.shop("blog")
    assert post("/other", host=other.ip).status == 200
    engine.remove(first.name)
    second = engine.shop("shop-2", *NOT_ROOT)
    wait_probed(tracer, second)
    assert_traced(tracer, second, "/second")

    engine.run("stop", "hooklag")
    assert tracer.wait_exit() == 0
    assert tracer.summary and not tracer.records(path="/other")
    report = engine.hooklag("report", "--by", "container", "--zone", "Asia/Shanghai",
                            "--all-requests", "callbacks.db", grants=[], options=[volume])
    assert report.wait_exit() == 0
    assert "shop-1" in report.stdout and "shop-2" in report.stdout


@both_engines
@pytest.mark.parametrize("where", ["image", "host"])
def test_a_probed_container_and_its_image_can_be_removed(engine, where, request):
    shop = engine.shop("shop")
    [state] = json.loads(engine.run("inspect", shop.name).stdout)
    layer = Path(state["GraphDriver"]["Data"]["UpperDir"]).parent
    libssl = Path(state["GraphDriver"]["Data"]["LowerDir"].split(":")[-1])
    tracer = engine.trace(*WIDE) if where == "image" else engine.trace_on_host(*WIDE)
    assert_traced(tracer, shop, "/pay")
    assert layer.exists() and list(libssl.rglob("libssl.so.3"))

    request.addfinalizer(engine.import_shop)
    engine.remove(shop.name)
    engine.run("rmi", SHOP_IMAGE)
    assert not layer.exists() and not libssl.exists()
    assert layer.name not in Path("/proc/self/mountinfo").read_text()
    wait_for(lambda: run("pgrep", "--exact", "hooklag-guard", check=False).returncode == 1,
             "the guard to let the library go")
    tracer.finish()


def assert_followed(engine, relay):
    first = engine.shop("shop-1", published=8443)
    assert f'"{relay}"' in run("ss", "-Hltnp", "sport = 8443").stdout
    tracer = engine.trace_on_host("--port", 8443)
    assert re.search(f"{relay} .* port 8443 .* shop-1", tracer.stderr)
    assert_traced(tracer, first, "/first", port=8443)

    engine.remove(first.name)
    other = engine.shop("blog", published=9443)
    second = engine.shop("shop-2", published=8443)
    wait_probed(tracer, second, port=8443)
    assert post("/other", port=9443, tls=True).status == 200
    assert_traced(tracer, second, "/second", port=8443)
    assert other.id not in {record["container_id"] for record in tracer.finish()}


@pytest.mark.parametrize("engine, relay", [
    ("docker", "docker-proxy"), ("podman", "conmon"), ("rootless", "rootlessport")],
    indirect=["engine"])
def test_a_published_port_leads_to_its_container(engine, relay):
    assert_followed(engine, relay)


@pytest.mark.guest("6.1")
def test_a_port_that_dockerd_publishes_with_no_proxy(engine):
    def restart(settings):
        Path("/etc/docker/daemon.json").write_text(json.dumps(settings))
        run("systemctl", "restart", "docker")
    restart({"userland-proxy": False})
    try:
        assert_followed(engine, "dockerd")
    finally:
        engine.clear()
        restart({})


def without(grant):
    assert grant in GRANTS
    return [each for each in GRANTS if each != grant]


@both_engines
@pytest.mark.guest("6.1")
def test_a_grant_without_which_nothing_is_traced_is_named(engine):
    engine.shop("shop")
    for grant, words in [("--pid=host", "--pid=host"), ("--cap-add=SYS_ADMIN", "CAP_SYS_ADMIN"),
                         ("--cap-add=SYS_PTRACE", "CAP_SYS_PTRACE")]:
        refused = engine.hooklag("trace", *WIDE, grants=without(grant))
        assert refused.wait_exit() == 2
        [line] = refused.stderr.splitlines()
        assert words in line


@pytest.mark.guest("6.1")
def test_a_shared_network_without_shared_pids_is_not_silently_blind(engine):
    shop = engine.shop("shop")
    tracer = engine.trace("--port", 443, grants=without("--pid=host"),
                          network=f"container:{shop.name}")
    assert "cannot read TLS; give its container --pid=host" in tracer.stderr
    assert post("/pay", host=shop.ip).status == 200
    assert "/pay" not in [record["path"] for record in tracer.finish()]


@pytest.mark.guest("6.1")
def test_apparmor_hides_dockers_names(engine):
    shop = engine.shop("shop")
    tracer = engine.trace(*WIDE, grants=without("--security-opt=apparmor=unconfined"))
    assert "apparmor=unconfined" in tracer.stderr
    assert post("/pay", host=shop.ip).status == 200
    assert_fields(tracer.one("/pay"), container=shop.id[:12])


@pytest.mark.guest("6.1")
def test_apparmor_hides_a_server_under_another_profile(engine, tmp_path):
    shop = engine.shop("shop")
    with Engine("podman", tmp_path) as podman:
        tracer = podman.trace(*WIDE, "--wait", grants=without("--security-opt=apparmor=unconfined"))
        assert "apparmor=unconfined" in tracer.stderr
        assert post("/pay", host=shop.ip).status == 200
        assert "/pay" not in [record["path"] for record in tracer.finish()]


@pytest.mark.guest("6.1")
def test_another_users_server_needs_dac_read_search(engine):
    shop = engine.shop("shop", *NOT_ROOT)
    tracer = engine.trace(*WIDE, "--wait", grants=without("--cap-add=DAC_READ_SEARCH"))
    assert "CAP_DAC_READ_SEARCH" in tracer.stderr
    assert post("/pay", host=shop.ip).status == 200
    assert "/pay" not in [record["path"] for record in tracer.finish()]


@pytest.mark.guest("6.1")
@pytest.mark.parametrize("capability, field", [("SETUID", "Uid"), ("SETGID", "Gid")])
def test_leaving_root_needs_two_capabilities(engine, capability, field):
    engine.shop("shop")
    tracer = engine.trace(*WIDE, grants=without(f"--cap-add={capability}"))
    assert f"CAP_{capability}" in tracer.stderr
    assert set(status_of("hooklag")[field]) == {"0"}


@both_engines
@pytest.mark.guest("5.10")
def test_an_old_kernel_needs_locked_memory(engine):
    shop = engine.shop("shop")
    grants = without("--cap-add=SYS_RESOURCE")
    refused = engine.hooklag("trace", *WIDE, grants=grants)
    assert refused.wait_exit() == 2 and "CAP_SYS_RESOURCE" in refused.stderr
    assert_traced(engine.trace(*WIDE, grants=[*grants, "--ulimit=memlock=-1"]), shop, "/pay")


@both_engines
@pytest.mark.guest("newest")
def test_a_preemptible_kernel_needs_no_mount_of_tracefs(engine):
    """Without tracefs and perf events, hooklag would load programs that can be preempted."""
    engine.trace(*WIDE)
    programs = json.loads(run("bpftool", "--json", "prog").stdout)
    assert "perf_call_ends" in [program.get("name") for program in programs]
