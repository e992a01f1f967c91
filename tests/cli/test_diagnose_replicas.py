"""`hooklag diagnose` on made-up records of containers: which replica is named, and which is not."""
import copy
import hashlib
import itertools
import json
import random

import pytest

from recordings import at, callback, hooklag, lines, record, save

BLOCKED = "handler_blocked"
_events = itertools.count()


def docker(name, node="node-1", life=0):
    return {"host": node, "container": name,
            "container_id": hashlib.sha256(f"{node}{name}{life}".encode()).hexdigest()}


def pod(name, node="node-1", namespace="shop", life=0):
    return docker(namespace + name, node, life) | {"container": "app", "pod": name,
                                                   "pod_namespace": namespace}


def pods(count, node="node-1", revision="7d9f8c6b5", start=0):
    return [pod(f"pay-{revision}-x{number:04}", node) for number in range(start, start + count)]


def names(replica):
    return {key: value for key, value in replica.items() if key != "host"}


def direct(replica, second, ms=20, **fields):
    """The replica holds the traced port, and its handler sleeps."""
    made = callback(second, f"e{next(_events)}", ms, **{"provider": "stripe", **replica, **fields})
    return {"handled_at": made["replied_at"],
            "handler_ms": {"cpu": 1, "runqueue": 0, "downstream": 0, "blocked": ms - 1},
            "hops": [{"role": "app", "pid": 7, "result": "answered", **names(replica)}]} | made


def address(replica):
    return "10.{}.{}.{}:8080".format(*bytes.fromhex(replica["container_id"][:6]))


def tried(replica, **fields):
    return {"role": "app", "pid": 7, "result": "answered", "address": address(replica),
            **names(replica), **fields}


def refusal_by(replica):
    return {"result": "refused", "address": address(replica)}


INGRESS = pod("ingress-nginx-controller-5c8b7-zz9x2", namespace="ingress")


def proxied(replica, second, ms=20, tries=None, **fields):
    hops = [{"role": "proxy", "pid": 3, "result": "answered", **names(INGRESS)},
            *(tries or [tried(replica, status=fields.get("status", 200))])]
    return direct(INGRESS | {"host": replica["host"]}, second, ms, **fields) | {"hops": hops}


def traffic(replicas, rounds=30, fault=lambda replica, second: {}, layout=direct, start=0):
    """Each second, every replica takes one callback. `fault` gives what is special about it."""
    chance = random.Random(rounds + len(replicas))
    return [layout(replica, second, **fault(replica, second))
            for turn in range(rounds) for replica in replicas
            for second in [start + turn + chance.random()]]


def in_those(replicas, **fields):
    return lambda replica, second: fields if replica in replicas else {}


def by_time(records):
    return sorted(records, key=lambda each: each.get("arrived_at") or each["at"])


def diagnose(records, *flags):
    return json.loads(hooklag("diagnose", "--json", *flags, "-", input=lines(records)).stdout)


def found(verdict):
    return [(each["cause"], each["host"], each["pod"] or each["container"])
            for each in verdict["findings"]]


def causes(verdict):
    return [each["cause"] for each in verdict["findings"]]


def assert_named(verdict, replica, cause=BLOCKED):
    place = replica["host"], replica.get("pod") or replica["container"]
    assert found(verdict) == [("instance_slow", *place), (cause, *place)]
    assert names(replica).items() <= verdict["findings"][0].items()


@pytest.mark.parametrize("layout", [direct, proxied])
@pytest.mark.parametrize("count", [2, 3, 50])
def test_one_slow_replica_is_named_with_its_cause(count, layout):
    replicas = pods(count)
    verdict = diagnose(traffic(replicas, 30, in_those(replicas[1:2], ms=800), layout))
    assert_named(verdict, replicas[1])
    instance, cause = verdict["findings"]
    assert (instance["confidence"], instance["callbacks"], instance["delay_ms"]) == (
        "high", 30, 24000)
    assert (cause["callbacks"], cause["delay_ms"], verdict["warnings"]) == (30, 24000, [])
    assert "shop/pay-7d9f8c6b5-x0001" in instance["evidence"] and "30 of 30" in instance["evidence"]
    assert "`kubectl -n shop delete pod pay-7d9f8c6b5-x0001`" in instance["next"]
    assert "`kubectl -n shop logs pay-7d9f8c6b5-x0001 -c app`" in cause["next"]


def test_the_order_of_the_records_changes_nothing():
    replicas = pods(3) + pods(3, "node-2", start=3)
    records = traffic(replicas, 30, in_those(replicas[:1], ms=800))
    verdict = diagnose(records)
    assert_named(verdict, replicas[0])
    assert diagnose(sorted(records, key=lambda each: each["pod"], reverse=True)) == verdict


def test_a_throttled_docker_container_gets_dockers_commands():
    replicas = [docker(f"shop-app-{number}") for number in (1, 2, 3)]
    records = traffic(replicas, 30, in_those(replicas[2:], ms=800, throttled_ms=700))
    verdict = diagnose(records)
    assert_named(verdict, replicas[2], "handler_starved")
    assert "`docker update --cpus N shop-app-3`" in verdict["findings"][1]["next"]
    shown = hooklag("diagnose", "-", input=lines(records)).stdout
    assert "instance_slow - one replica is slower than the others" in shown
    assert "1. handler_starved in shop-app-3 on node-1 (" in shown and "\n2. " not in shown
    assert "(instance_slow in shop-app-3 on node-1," in " ".join(shown.split())


@pytest.mark.parametrize("layout", [direct, proxied])
def test_one_replica_of_fifty_answers_500(layout):
    replicas = pods(50)
    verdict = diagnose(traffic(replicas, 20, in_those(replicas[7:8], status=500), layout))
    assert_named(verdict, replicas[7], "not_acked")
    assert "500 on /pay" in verdict["findings"][1]["evidence"]


def refusals(replicas, **fields):
    def fault(replica, second):
        return fields if replica == replicas[0] and second > 5 else {}
    return traffic(replicas, 30, fault, proxied)


def test_refusals_belong_to_the_replica_that_last_answered_at_that_address():
    replicas = pods(30)
    verdict = diagnose(refusals(replicas, tries=[refusal_by(replicas[0])], status=502,
                                answered_by="edge", ms=1))
    assert_named(verdict, replicas[0], "upstream_failing")
    assert verdict["confidence"] == "medium"


def test_refusals_at_a_services_address_are_no_one_replicas():
    replicas = pods(3)
    records = refusals(replicas, tries=[refusal_by(replicas[0])], status=502, answered_by="edge")
    for each in records:
        each["hops"][1]["address"] = "10.96.0.7:80"
    verdict = diagnose(records)
    assert causes(verdict) == ["upstream_failing"]
    assert "pay-" not in json.dumps(verdict)


def test_a_failed_try_belongs_to_the_replica_that_failed_it():
    replicas = pods(30)
    records = refusals(replicas, tries=[tried(replicas[0], result="abandoned"), tried(replicas[1])])
    for each in records:
        if len(each["hops"]) == 3:
            each["ms"]["failover"] = 1000
    assert_named(diagnose(records), replicas[0], "upstream_failing")


def test_a_failover_that_cost_nothing_is_a_warning_that_names_the_replica():
    replicas = pods(3)
    records = refusals(replicas, tries=[refusal_by(replicas[0]), tried(replicas[1])])
    for each in records:
        if len(each["hops"]) == 3:
            each["ms"]["failover"] = 1
    verdict = diagnose(records)
    [warning] = verdict["warnings"]
    assert causes(verdict) == ["healthy"] and replicas[0]["pod"] in warning


def through_sidecar(replica, second, held_ms=0, ingress_ms=0, **fields):
    """The ingress controller, then a proxy in the replica's pod, then its app."""
    sidecar = replica | {"container": "envoy", "container_id": replica["container_id"][::-1]}
    made = proxied(replica, second, **fields)
    made["hops"].insert(1, tried(sidecar, role="proxy"))
    for hop, after_ms in zip(made["hops"], [0, ingress_ms + 1, ingress_ms + held_ms + 2]):
        hop["read_at"] = at(second + after_ms / 1000)
    made["hops"][2]["address"] = "127.0.0.1:8080"
    made["ms"]["proxy"] = ingress_ms + held_ms + 2
    return made


@pytest.mark.parametrize("fault, cause", [
    ({"held_ms": 800}, "proxy_holding"),
    ({"tries": [{"result": "refused"}], "status": 502, "answered_by": "edge"}, "upstream_failing")])
def test_a_sidecar_answers_for_itself_and_for_what_it_cannot_reach(fault, cause):
    replicas = pods(3)
    verdict = diagnose(traffic(replicas, 30, lambda replica, _: (
        copy.deepcopy(fault) if replica == replicas[0] else {}), through_sidecar))
    place = "node-1", replicas[0]["pod"]
    assert found(verdict) == [("instance_slow", *place), (cause, *place)]
    assert verdict["findings"][0]["container"] == "envoy"


def test_time_in_the_ingress_controller_is_no_sidecars():
    verdict = diagnose(traffic(pods(3), 30, lambda *_: {"ingress_ms": 800}, through_sidecar))
    assert found(verdict) == [("proxy_holding", "node-1", INGRESS["pod"])]


def test_a_replica_that_has_gone_is_not_to_be_deleted():
    replicas = pods(3)
    verdict = diagnose(traffic(replicas, 30, in_those(replicas[:1], ms=800))
                       + traffic(replicas[1:], 30, start=30))
    assert_named(verdict, replicas[0])
    assert "may have gone" in verdict["findings"][0]["evidence"]
    assert "delete" not in verdict["findings"][0]["next"]


def test_one_replicas_full_queue():
    replicas = pods(50)
    overflows = [record("connection", at=at(second + 0.5), outcome="backlog_overflow", count=2,
                        **replicas[3]) for second in range(10)]
    assert_named(diagnose(traffic(replicas, 20) + overflows), replicas[3], "app_queue")


def test_two_slow_replicas_of_fifty_are_both_named():
    replicas = pods(50)
    verdict = diagnose(traffic(replicas, 20, in_those(replicas[:2], ms=800)))
    assert causes(verdict) == ["instance_slow", "instance_slow", BLOCKED]
    assert {each["pod"] for each in verdict["findings"]} == {replicas[0]["pod"],
                                                             replicas[1]["pod"], None}


def test_replicas_past_the_eighth_are_counted():
    replicas = pods(60)
    verdict = diagnose(traffic(replicas, 20, in_those(replicas[::6], ms=800)))
    assert causes(verdict) == ["instance_slow"] * 8 + [BLOCKED]
    assert "2 more replicas" in verdict["warnings"][0]


def test_a_rollout_of_fifty_with_one_slow_replica():
    old, new = pods(50), pods(50, revision="5b6c7d8f9")
    records = [each for step in range(75) for each in traffic(
        new[:step] + old[step:], 1, in_those(new[20:21], ms=800), start=step)]
    assert_named(diagnose(records), new[20])


def test_all_replicas_slow_is_no_replicas_fault():
    verdict = diagnose(traffic(pods(3), 30, lambda *_: {"ms": 800}))
    assert found(verdict) == [(BLOCKED, "node-1", None)]
    assert "Seen in 3 containers." in verdict["findings"][0]["evidence"]


def test_a_replica_just_over_the_limit_is_like_those_just_under_it():
    replicas = pods(3)
    assert causes(diagnose(traffic(replicas, 30, lambda replica, _: {
        "ms": 260 if replica == replicas[0] else 240}))) == [BLOCKED]


@pytest.mark.parametrize("fault, cause", [({"ms": 3000}, BLOCKED),
                                          ({"ms": 400, "status": 500}, "not_acked")])
def test_one_replica_is_worse_still_while_all_are_slow(fault, cause):
    replicas = pods(3)
    verdict = diagnose(traffic(replicas, 30, lambda replica, _: (
        fault if replica == replicas[0] else {"ms": 400})))
    assert found(verdict)[0] == ("instance_slow", "node-1", replicas[0]["pod"])
    assert causes(verdict)[1] == cause


def on_nodes(*counts):
    return [pods(count, f"node-{number}", start=100 * number)
            for number, count in enumerate(counts, 1)]


def test_all_of_one_nodes_replicas_is_the_node():
    nodes = on_nodes(3, 3, 3)
    verdict = diagnose(traffic(sum(nodes, []), 30, in_those(nodes[1], ms=800)))
    assert found(verdict) == [("instance_slow", "node-2", None), (BLOCKED, "node-2", None)]


@pytest.mark.parametrize("counts", [(2, 2), (3, 3, 3), (25, 25)])
def test_one_replica_of_a_node_is_not_the_node(counts):
    nodes = on_nodes(*counts)
    verdict = diagnose(traffic(sum(nodes, []), 30, in_those(nodes[1][:1], ms=800)))
    assert_named(verdict, nodes[1][0])
    assert "other nodes" not in verdict["findings"][0]["evidence"]


def test_a_nodes_only_replica_may_be_the_node():
    nodes = on_nodes(1, 1, 1)
    verdict = diagnose(traffic(sum(nodes, []), 30, in_those(nodes[1], ms=800)))
    assert_named(verdict, nodes[1][0])
    assert "may be its node's" in verdict["findings"][0]["evidence"]


def across_tiers(replica, second, ms=20):
    """The ingress controller's record on node-1, and the app's if that is on another node."""
    if replica["host"] == INGRESS["host"]:
        return [proxied(replica, second, ms)]
    caller = f"10.1.0.9:{20000 + int(second * 1000)}"
    inner = direct(replica, second + 0.002, ms, peer=caller)
    outer = proxied(INGRESS, second, ms + 4, tries=[
        {"result": "answered", "status": 200, "address": address(replica), "caller": caller}])
    return [outer | {"event_id": inner["event_id"], "ms": {"tcp": 1, "remote": ms + 4},
                     "handler_ms": None, "received_at": None, "answered_by": None}, inner]


@pytest.mark.parametrize("node, count", [(0, 1), (1, 1), (0, 3), (1, 3)])
def test_joined_tiers_with_a_node_that_is_in_both(tmp_path, node, count):
    nodes = on_nodes(3, 3, 3)
    slow = nodes[node][:count]
    records = by_time(sum(traffic(sum(nodes, []), 20, in_those(slow, ms=800), across_tiers), []))
    files = [save(tmp_path / f"{host}.jsonl", [each for each in records if each["host"] == host])
             for host in ("node-1", "node-2", "node-3")]
    verdict = json.loads(hooklag("diagnose", "--json", *files).stdout)
    place = slow[0]["host"], slow[0]["pod"] if count == 1 else None
    assert found(verdict) == [("instance_slow", *place), (BLOCKED, *place)]
    assert verdict["callbacks"] == 180


def test_containers_with_made_up_names_are_compared_with_a_doubt():
    replicas = [docker(name) for name in ("quirky_noether", "sad_wu", "zen_hopper")]
    verdict = diagnose(traffic(replicas, 30, in_those(replicas[:1], ms=800)))
    assert_named(verdict, replicas[0])
    assert verdict["findings"][0]["confidence"] == "medium"
    assert "may be different apps" in verdict["findings"][0]["evidence"]


@pytest.mark.parametrize("odd", [
    pod("billing-7d9f8c6b5-x0001"), pod("pay-7d9f8c6b5-x0001", namespace="staging"),
    pod("pay-7d9f8c6b5-x0001") | {"container": "sidecar"}, docker("billing"),
    pod("billing-7d9f8c6b5-x0001", "node-2"),
], ids=["app", "namespace", "sidecar", "docker", "node"])
def test_another_app_on_the_port_is_no_peer(odd):
    verdict = diagnose(traffic([odd, *pods(3)], 30, in_those([odd], ms=800)))
    assert causes(verdict) == [BLOCKED]
    assert names(odd).items() <= verdict["findings"][0].items()


@pytest.mark.parametrize("other", [{"path": "/refunds"}, {"provider": "alipay"}])
def test_another_channel_is_no_peer(other):
    replicas = pods(3)
    verdict = diagnose(traffic(replicas, 30, in_those(replicas[:1], ms=800, **other)))
    assert causes(verdict) == [BLOCKED]


def test_pods_of_one_name_in_two_namespaces_stay_apart():
    replicas = [pod(f"pay-{number}", namespace=space) for space in "ab" for number in range(3)]
    verdict = diagnose(traffic(replicas, 30, in_those(replicas[4:5], ms=800)))
    assert_named(verdict, replicas[4])
    assert "30 of 30" in verdict["findings"][0]["evidence"]


@pytest.mark.parametrize("node", ["node-1", "node-2"])
@pytest.mark.parametrize("is_alone", [False, True])
def test_a_replica_that_lived_only_in_a_databases_bad_minute(is_alone, node):
    stayers, passer = pods(2), pods(1, node, start=2)
    verdict = diagnose(traffic(stayers, 200) + traffic(stayers, 200, start=260) + traffic(
        passer + ([] if is_alone else stayers), 60, lambda *_: {"ms": 800}, start=200))
    if is_alone and node == "node-2":  # as for any host that was recorded at another time
        assert verdict["confidence"] == "low" and "another time" in json.dumps(verdict)
    else:
        assert causes(verdict) == [BLOCKED]


def test_a_bad_minute_on_nodes_whose_clocks_differ():
    def bad_from(start):
        return lambda _, second: {"ms": 800} if start < second < start + 60 else {}
    first, second = on_nodes(1, 1)
    assert "instance_slow" not in causes(diagnose(
        traffic(first, 300, bad_from(100)) + traffic(second, 300, bad_from(140))))


def test_a_replica_with_few_callbacks_is_only_a_warning():
    rare = pods(1, start=20)
    verdict = diagnose(traffic(pods(10), 30) + traffic(rare, 2, in_those(rare, ms=2000), start=9))
    assert causes(verdict) == ["healthy"] and rare[0]["pod"] in verdict["warnings"][0]


def test_pauses_that_go_round_are_no_replicas_fault():
    replicas = pods(3)
    assert causes(diagnose(traffic(replicas, 120, lambda replica, second: (
        {"ms": 800} if int(second) // 10 % 6 == 2 * replicas.index(replica) else {})))) == [BLOCKED]


@pytest.mark.parametrize("count", [1, 3])
def test_cold_starts_are_told_as_such(count):
    old, new = pods(3), pods(count, start=3)
    records = traffic(old, 120)
    for number, replica in enumerate(new):
        start = 20 + 20 * number
        records += traffic([replica], 50, lambda _, second: (
            {"ms": 900} if second < start + 15 else {}), start=start)
    records = [each for each in records if each["pod"] != old[0]["pod"]]
    [finding] = diagnose(records)["findings"]
    assert finding["cause"] == BLOCKED and "cold start" in finding["evidence"]
    assert "readiness" in finding["next"]


def test_trouble_as_the_trace_begins_is_no_cold_start():
    replicas = pods(3)
    verdict = diagnose(traffic(replicas, 60, lambda replica, second: (
        {"ms": 900} if replica == replicas[0] and second < 20 else {})))
    assert_named(verdict, replicas[0])
    assert "cold" not in json.dumps(verdict)
    assert "Its last 40 had no such trouble" in verdict["findings"][0]["evidence"]


def rollout(old, new, steps):
    return [each for step in range(steps + 1) for each in traffic(
        new[:step] + old[step:], 20, in_those(new, ms=800), start=20 * step)]


@pytest.mark.parametrize("old, new, steps, words", [
    (pods(4), pods(4, revision="5b6c7d8f9"), 4, "new version, the 4 replicas named pay-5b6c7d8f9"),
    (pods(60), pods(2, revision="5b6c7d8f9"), 2, "a new version, the 2 replicas named"),
    ([docker(f"shop-app-{number}") for number in (1, 2, 3)],
     [docker(f"shop-app-{number}") for number in (4, 5, 6)], 3, "the 3 newest replicas"),
], ids=["rollout", "canaries", "compose"])
def test_a_slow_new_version(old, new, steps, words):
    [finding] = diagnose(rollout(old, new, steps))["findings"]
    assert finding["cause"] == BLOCKED and words in finding["evidence"]
    assert "looks the same" not in finding["evidence"]


def test_only_a_newer_version_is_to_be_rolled_back():
    old, new = pods(3), pods(3, revision="5b6c7d8f9")
    for slow in old, new:
        fault = in_those(slow, ms=800)
        records = traffic(old, 60, fault) + traffic(new, 40, fault, start=20)
        [finding] = diagnose(records)["findings"]
        assert "version, the 3 replicas named " + slow[0]["pod"][:13] in finding["evidence"]
        assert ("-n shop rollout undo deployment/pay`" in finding["next"]) == (slow is new)


def test_a_new_version_that_never_ran_beside_the_old_may_be_innocent():
    new = pods(3, revision="5b6c7d8f9")
    [finding] = diagnose(traffic(pods(3)) + traffic(new, 30, in_those(new, ms=800),
                                                    start=40))["findings"]
    assert "a shared fault that began then looks the same" in finding["evidence"]


def test_a_shared_fault_during_a_rollout_is_not_the_new_versions():
    old, new = pods(3), pods(3, revision="5b6c7d8f9")
    [finding] = diagnose(traffic(old, 300) + traffic(old + new, 30, lambda *_: {"ms": 800},
                                                     start=300))["findings"]
    assert "version" not in finding["evidence"]


@pytest.mark.parametrize("steps", [1, 4])
def test_replicas_that_are_stopped_before_the_proxy_drops_them(steps):
    old, new = pods(4), pods(4, revision="5b6c7d8f9")
    records = []
    for step in range(steps + 1):
        def fault(replica, second):
            is_down = step < steps and replica == old[step] and second % 30 >= 18
            return {"tries": [refusal_by(replica)], "status": 502,
                    "answered_by": "edge"} if is_down else {}
        records += traffic(new[:step] + old[step:], 30, fault, proxied, start=30 * step)
    verdict = diagnose(records)
    if steps == 1:
        assert_named(verdict, old[0], "upstream_failing")
    else:
        [finding] = verdict["findings"]
        assert "48 were the last that 4 replicas" in finding["evidence"]
        assert "preStop" in finding["next"]


def test_a_restarted_container_is_another():
    before, after = (pod("pay-0", life=life) for life in (0, 1))
    others = [pod("pay-1"), pod("pay-2")]
    verdict = diagnose(traffic([before, *others], 30, in_those([before], ms=800))
                       + traffic([after, *others], 30, start=30))
    assert_named(verdict, before)
    instance, cause = verdict["findings"]
    assert "restarted" in instance["evidence"]
    assert after["container_id"][:12] in instance["evidence"]
    assert "delete" not in instance["next"] and "--previous" in cause["next"]


def test_a_nodes_clock_is_one_finding_and_its_replicas_are_one_witness():
    def sent(replica, second):
        return {"sent_at": at(second - (3 if replica["host"] == "node-2" else 0.05)),
                "first_byte_at": at(second)}
    verdict = diagnose(traffic(sum(on_nodes(5, 5), []), 30, sent))
    assert found(verdict) == [("clock_drift", "node-2", None)]
    assert verdict["confidence"] == "medium"  # of two clocks, either may be the wrong one


def test_replicas_of_one_node_are_never_compared_for_skew():
    replicas = pods(5)
    assert causes(diagnose(traffic(replicas, 30, lambda replica, second: {
        "sent_at": at(second - (3 if replica == replicas[0] else 0.05)),
        "first_byte_at": at(second)}))) == ["healthy"]


def test_a_nodes_losses_weigh_on_its_replicas_findings():
    replicas = pods(50)
    verdict = diagnose([*traffic(replicas, 20, in_those(replicas[:1], ms=800)),
                        record("loss", "node-1", at=at(5), events=200)])
    assert [each["confidence"] for each in verdict["findings"]] == ["medium", "medium"]


def test_containers_with_no_names_are_compared_with_a_doubt():
    replicas = [each | {"container": each["container_id"][:12]} for each in map(docker, "abc")]
    verdict = diagnose(traffic(replicas, 30, in_those(replicas[:1], ms=800)))
    assert_named(verdict, replicas[0])
    assert verdict["confidence"] == "medium"


@pytest.mark.parametrize("name, container_id", [("web-{}", None), ("pid-7{}", "pid-7{}")])
def test_a_container_of_no_engine_gets_no_engines_commands(name, container_id):
    replicas = [{"host": "node-1", "container": name.format(number),
                 "container_id": container_id and container_id.format(number)}
                for number in range(3)]
    verdict = diagnose(traffic(replicas, 30, in_those(replicas[:1], ms=800)))
    assert_named(verdict, replicas[0])
    assert "docker" not in json.dumps(verdict)


def test_a_hostile_name_stays_text_and_out_of_commands():
    replicas = [pod(f"a`$(reboot)\x1b[2J;<b>-{number}", namespace="-x") for number in range(3)]
    records = traffic(replicas, 30, in_those(replicas[:1], ms=800))
    verdict = diagnose(records)
    assert_named(verdict, replicas[0])
    assert "`kubectl -n NAMESPACE delete pod POD`" in verdict["findings"][0]["next"]
    assert not any("reboot" in each["next"] for each in verdict["findings"])
    assert "\x1b" not in hooklag("diagnose", "-", input=lines(records)).stdout


def test_the_container_flag_narrows_a_diagnosis():
    odd = pod("billing-0")
    records = traffic([odd, *pods(3)], 30, in_those([odd], ms=800))
    verdict = diagnose(records, "--container", "pay-*")
    assert (causes(verdict), verdict["callbacks"]) == (["healthy"], 90)
