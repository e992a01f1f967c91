"""An app whose cgroup runs out of CPU quota: throttled_ms."""
import pytest
from harness import DELAY_MS, chores, post
from harness.cgroup import A_TENTH_OF_A_CORE, FOUR_CORES, cpu_stat, in_cgroup

DIRECT = {"port": 8080, "tls": False}
BURN_MS = 60  # which takes 600 ms at a tenth of a core


def assert_throttled(record):
    assert 2 * BURN_MS <= record["throttled_ms"] <= record["total_ms"], record
    assert record["paused_ms"] is None


@pytest.mark.parametrize("app, nested", [
    (chores.go, False), pytest.param(chores.node, True, marks=pytest.mark.long)])
def test_a_handler_that_uses_up_its_quota(rig, app, nested):
    server = app(rig, 8080)
    post("/warm", **DIRECT)
    tracer = rig.trace("--port", 8080)
    with in_cgroup(server, *A_TENTH_OF_A_CORE, nested):
        post(f"/pay?burn={BURN_MS}", **DIRECT)
        assert_throttled(tracer.one("/pay"))


@pytest.mark.guest
@pytest.mark.parametrize("app, nested", [(chores.go, False), (None, True)], ids=["go", "c"])
def test_a_quota_of_version_2_on_other_kernels(rig, app, nested):
    server = app(rig, 8080) if app else rig.shop()
    tracer = rig.trace("--port", 8080)
    with in_cgroup(server, *A_TENTH_OF_A_CORE, nested) as group:
        post(f"/pay?burn={2 * BURN_MS}", **DIRECT)
        assert_throttled(tracer.one("/pay"))
        assert tracer.one("/pay")["throttled_ms"] <= cpu_stat(group)["throttled_usec"] / 1000 + 100


def test_a_throttled_pool_accepts_late(rig):
    shop = rig.shop(threads=1)
    rig.nginx()
    tracer = rig.trace("--port", 443)
    with in_cgroup(shop, *A_TENTH_OF_A_CORE):
        for each in [rig.background(post, f"/pay?burn={BURN_MS}", f"{i}") for i in range(2)]:
            each.result()
        first, second = sorted(tracer.finish(2), key=lambda record: record["total_ms"])
    assert_throttled(first)
    assert_throttled(second)
    assert second["throttled_ms"] > second["ms"]["handler"]


def test_neither_a_quota_that_is_not_hit_nor_a_neighbour_is_blamed(rig):
    shop, neighbour = rig.shop(), rig.shop(listen=8081)
    tracer = rig.trace("--port", 8080, "--port", 8081)
    with in_cgroup(shop, *FOUR_CORES), in_cgroup(neighbour, *A_TENTH_OF_A_CORE):
        other = rig.background(post, f"/other?burn={BURN_MS}", port=8081, tls=False)
        post(f"/pay?burn={BURN_MS}&sleep={DELAY_MS}", **DIRECT)
        other.result()
        assert_throttled(tracer.one("/other"))
        assert tracer.one("/pay")["throttled_ms"] is None


@pytest.mark.long
def test_a_thread_that_waits_for_a_peer_loses_little_to_the_quota(rig):
    shop = rig.shop()
    rig.shop(listen=8081)
    tracer = rig.trace("--port", 8080)
    with in_cgroup(shop, *A_TENTH_OF_A_CORE):
        other = rig.background(post, f"/other?burn={2 * BURN_MS}", **DIRECT)
        post("/pay?call=8081&call_sleep=1000", **DIRECT)
        other.result()
        assert_throttled(tracer.one("/other"))
        assert (tracer.one("/pay")["throttled_ms"] or 0) < tracer.one("/pay")["total_ms"] / 3
