"""One attempt that several hosts recorded is one attempt; one that was sent twice is two."""
import itertools
import json
import random
from collections import defaultdict
from datetime import datetime

import pytest

from recordings import START, as_json, at, callback, hooklag, lines, mark, save, traced

IPS = {"edge": "10.0.0.1", "edge-2": "10.0.0.2", "mid": "10.0.1.1", "app": "10.0.2.1",
       "app-2": "10.0.2.2"}
SENDER = "203.0.113.7"
WAY_MS = 0.4  # each way between two hosts
STYLES = pytest.mark.parametrize("style", ["now", "0.1.0", "nat"])


class Fleet:
    """Makes the records of requests that cross hosts. `skews` says how far each clock is ahead.

    A `style` of "0.1.0" leaves the hops' callers out, and "nat" changes both ends' addresses.
    """

    def __init__(self, style="now", seed=1, **skews):
        self.style, self.skews = style, defaultdict(float, skews)
        self.chance = random.Random(seed)
        self.records = defaultdict(list)
        self.ports = itertools.count(33000)

    def add(self, host, start, event_id, peer, ms, status, hops, **fields):
        """`start` is by the true time, in seconds."""
        local, total_ms = start + self.skews[host], sum(ms.values())
        end = at(local + total_ms / 1000)
        first = {"role": "proxy" if "proxy" in ms else "app", "pid": 7, "result": "answered",
                 "name": "nginx" if "proxy" in ms else "php", "status": status,
                 "address": f"{IPS[host]}:{443 if host.startswith('edge') else 8080}",
                 "accepted_at": at(local) if "tcp" in ms else None, "read_at": at(local),
                 "replied_at": end}
        made = callback(local, event_id, status=status, **{
            "host": host, "peer": peer, "ms": ms, "total_ms": total_ms, "replied_at": end,
            "first_byte_at": at(local + ms.get("tcp", 0) / 1000), "edge_at": at(local),
            "received_at": None, "link": "none", "hops": [first, *hops], **fields})
        self.records[host].append(made)
        return made

    def app(self, host, start, event_id, peer=None, handler_ms=None, wait_ms=0.1, status=200,
            reused=False, **fields):
        handler_ms = handler_ms or round(self.chance.uniform(15, 40), 3)
        ms = {**({} if reused else {"tcp": 0.1}), "app_wait": wait_ms, "handler": handler_ms}
        local = start + self.skews[host] + (ms.get("tcp", 0) + wait_ms) / 1000
        return self.add(host, start, event_id, peer or f"{SENDER}:{next(self.ports)}", ms, status,
                        [], **{"received_at": at(local), "entry": "read", "handled_by": "response",
                               "handled_at": at(local + handler_ms / 1000), **fields})

    def call(self, caller, callee, port=None):
        """The proxy's hop, and the peer as the callee sees it."""
        port_used, tier = port or next(self.ports), IPS[callee].split(".")[2]
        end = f"{IPS[caller]}:{port_used}"
        hop = {"address": f"10.9.{tier}.9:80" if self.style == "nat" else f"{IPS[callee]}:8080",
               "result": "answered"}
        if self.style != "0.1.0":
            hop |= {"caller": end, "reused": bool(port)}
        return hop, f"172.17.{tier}.1:{port_used + 9}" if self.style == "nat" else end

    def send(self, start, event_id, *hosts, peer=None, port=None, inner=None, status=200, **shared):
        """One attempt through `hosts`, of which the last is the app. Returns each one's record."""
        host, *behind = hosts or ("edge", "app")
        if not behind:
            return [self.app(host, start, event_id, peer, status=status, reused=bool(port),
                             **shared | (inner or {}))]
        hop, seen_as = self.call(host, behind[0], port)
        rest = self.send(start + (2 + WAY_MS) / 1000, (inner or {}).pop("event_id", event_id),
                         *behind, peer=seen_as, port=port, inner=inner, status=status, **shared)
        ms = {"tcp": 1, "proxy": 0.5, "connect": 0.5, "remote": rest[0]["total_ms"] + 2 * WAY_MS,
              "reply": 0.2}
        return [self.add(host, start, event_id, peer or f"{SENDER}:{next(self.ports)}", ms, status,
                         [hop | {"status": status}], **shared), *rest]

    def traffic(self, *hosts, count=30, **named):
        for number in range(count):
            self.send(number + self.chance.random() / 2, f"evt_{hosts}_{number}", *hosts, **named)

    def save(self, directory, kind="jsonl", without=()):
        def when(each):
            return each.get("arrived_at") or each["at"]

        return [save(directory / f"{host}.{kind}", traced(
            self.skews[host] - 1, self.skews[host] + 999, *sorted(records, key=when), host=host))
            for host, records in self.records.items() if host not in without]


def attempts(event_id, files):
    found = as_json("show", event_id, *files)["attempts"]
    for each in found:
        segments = [ms for ms in each["ms"].values() if ms is not None]
        assert min(segments) >= 0 and sum(segments) == pytest.approx(each["total_ms"], abs=0.01)
    return found


def hosts_of(attempt):
    return [hop["on_host"] or attempt["host"] for hop in attempt["hops"]]


def seconds(time):
    return (datetime.fromisoformat(time) - START).total_seconds()


def counted(files, *flags):
    """How many attempts a report has, and how many of them have a handler."""
    [group] = as_json("report", *flags, *files)["groups"]
    return group["count"], group["ms"]["handler"]["count"]


def causes(files):
    findings = json.loads(hooklag("diagnose", "--json", *files).stdout)["findings"]
    return [each["cause"] for each in findings]


@STYLES
@pytest.mark.parametrize("skew_s, kind", [(0, "db"), (-7.5, "jsonl"), (8 * 3600, "db")])
def test_the_apps_record_explains_the_proxys_remote(tmp_path, style, skew_s, kind):
    fleet = Fleet(style, app=skew_s)
    fleet.traffic()
    parts = {"cpu": 1, "runqueue": 0, "downstream": 699, "blocked": 0}
    edge, app = fleet.send(15.7, "slow", inner={
        "handler_ms": 700, "wait_ms": 90, "held_by": "/export", "idle_workers": 2,
        "downstream_peer": "10.0.3.1:5432"})
    app["handler_ms"] = parts
    fleet.records["app"].append(mark(app, "visible", 20 + skew_s))
    files = fleet.save(tmp_path, kind)

    [joined] = attempts("slow", files)
    assert attempts("slow", files[::-1]) == [joined]
    assert (joined["id"], joined["total_ms"], joined["link"]) == (
        edge["id"], pytest.approx(edge["total_ms"]), "exact")
    assert hosts_of(joined) == ["edge", "app"] and joined["hops"][1]["name"] == "php"
    assert [joined["ms"][name] for name in ("tcp", "app_wait", "handler", "remote")] == [
        1, 90, 700, pytest.approx(2 * WAY_MS + 0.1)]
    assert [joined[name] for name in ("handler_ms", "held_by", "idle_workers", "downstream_peer")
            ] == [parts, "/export", 2, "10.0.3.1:5432"]
    assert seconds(joined["visible_at"]) == pytest.approx(20, abs=0.001)
    assert seconds(joined["hops"][1]["replied_at"]) == pytest.approx(16.4926, abs=0.001)
    assert joined["lag_ms"]["app"] == pytest.approx(92.5, abs=1)
    assert "via nginx[7] > php[7] on app" in hooklag("show", "slow", *files).stdout

    assert counted(files) == (31, 31)
    assert [each["key"] for each in as_json("report", "--by", "worker", *files)["groups"]] == [
        "app/php/7"]
    [event] = [each for each in as_json(
        "reconcile", "--deliveries", "-", *files, status=1,
        input=f"event_id,sent_at\nslow,{at(15.6)}\n")["events"] if each["event_id"] == "slow"]
    assert [each["host"] for each in event["attempts"]] == ["edge"]
    assert len(hooklag("export", "--json", *files).stdout.splitlines()) == 62


@STYLES
def test_the_verdict_is_the_apps_cause(tmp_path, style):
    fleet = Fleet(style, app=0.2)
    fleet.traffic(inner={"wait_ms": 900})
    files = fleet.save(tmp_path)
    assert causes(files) == ["app_queue"]
    page = hooklag("report", "--html", "-", *files).stdout
    assert "<title>hooklag: app_queue" in page and "counts on both" in page
    rows = page.partition('id="hosts"')[2].partition("</section>")[0].split("<tr><td><b>")[1:]
    assert [(row.partition("<")[0], row.split("<td>")[1]) for row in rows] == [
        ("app", "30</td>"), ("edge", "30</td>")]
    assert causes([tmp_path / "edge.jsonl"]) == ["remote_slow"]


@pytest.mark.parametrize("kind", ["db", "jsonl"])
def test_the_page_joins_a_retry_that_came_after_its_period(tmp_path, kind):
    fleet = Fleet(app=0.2)
    fleet.traffic()
    fleet.send(9.7, "e", status=500)
    fleet.send(9000, "e")
    flags = ["--until", at(100), *fleet.save(tmp_path, kind)]
    page, _, rest = hooklag("report", "--html", "-", "--json", *flags).stdout.partition("</html>")
    assert "2 attempts" in page and page.count("passed on to app") == 11
    assert "ever acknowledged" not in page and json.loads(rest) == as_json("report", *flags)


@STYLES
def test_three_tiers_chain(tmp_path, style):
    fleet = Fleet(style, mid=-40, app=3)
    fleet.traffic("edge", "mid", "app")
    fleet.send(9.7, "e", "edge", "mid", "app", inner={"handler_ms": 300})
    files = fleet.save(tmp_path)
    for order in itertools.permutations(files):
        [joined] = attempts("e", order)
        assert hosts_of(joined) == ["edge", "mid", "app"]
    assert (joined["ms"]["handler"], joined["ms"]["proxy"]) == (300, 1)
    assert seconds(joined["received_at"]) == pytest.approx(9.705, abs=0.002)
    assert counted(files) == (31, 31)


@pytest.mark.parametrize("style", ["now", "0.1.0"])
def test_a_failover_over_two_hosts_is_one_attempt(tmp_path, style):
    """The first app is still at work, and later answers, when the proxy tries the second."""
    fleet = Fleet(style, **{"app": 5, "app-2": -5})
    edge, _ = fleet.send(1, "e", "edge", "app-2")
    hop, peer = fleet.call("edge", "app")
    fleet.app("app", 0.002, "e", peer, handler_ms=1400)
    edge["hops"].insert(1, hop | {"result": "abandoned"})
    edge.update(arrived_at=at(0), total_ms=edge["total_ms"] + 1000)
    edge["ms"]["failover"] = 1000
    [joined] = attempts("e", fleet.save(tmp_path))
    assert hosts_of(joined) == ["edge", "app", "app-2"]
    assert [hop["result"] for hop in joined["hops"]] == ["answered", "abandoned", "answered"]
    assert joined["ms"]["failover"] == 1000 and joined["ms"]["handler"] < 50


def test_the_apps_segments_stop_where_the_proxy_gave_up(tmp_path):
    fleet = Fleet(app=60)
    edge, app = fleet.send(0, "e", inner={"handler_ms": 1500, "wait_ms": 100})
    app["handler_ms"] = {"cpu": 1500, "runqueue": 0, "downstream": 0, "blocked": 0}
    edge["hops"][1].update(result="abandoned", status=None)
    edge["ms"]["remote"] = 1000
    edge.update(status=504, acked=False, answered_by="edge", total_ms=sum(edge["ms"].values()))
    [joined] = attempts("e", fleet.save(tmp_path))
    assert [joined["ms"][name] for name in ("app_wait", "handler", "remote")] == [100, 900, 0]
    assert (joined["status"], joined["answered_by"], joined["handler_ms"]) == (504, "edge", None)


@STYLES
@pytest.mark.parametrize("second_edge", ["edge", "edge-2"])
@pytest.mark.parametrize("after_s", [0, 0.01, 30])
def test_a_duplicate_through_the_tiers_is_two_attempts(tmp_path, style, second_edge, after_s):
    fleet = Fleet(style, **{"app": 30, "edge-2": -2})
    fleet.traffic()
    fleet.traffic("edge-2", "app")
    for edge, start, wait_ms in (("edge", 10.8, 1), (second_edge, 10.8 + after_s, 1.1)):
        fleet.send(start, "twice", edge, "app", inner={"handler_ms": 20, "wait_ms": wait_ms})
    files = fleet.save(tmp_path)
    found = attempts("twice", files)
    assert sorted(each["host"] for each in found) == ["edge", second_edge]
    assert counted(files)[0] == 62
    # Where nothing tells the two apart, neither is given the other's segments.
    is_told = style == "now" or after_s or (style == "0.1.0" and second_edge != "edge")
    assert {each["ms"]["app_wait"] for each in found} == ({1, 1.1} if is_told else {None})


@STYLES
def test_siblings_that_both_get_every_event_are_not_tiers(tmp_path, style):
    """One is a proxy whose app is not traced. The other's time fits inside its `remote`."""
    fleet = Fleet(style)
    for number in range(30):
        fleet.send(number, f"e{number}", inner={"handler_ms": 25})
        fleet.app("app-2", number + 0.0024, f"e{number}", handler_ms=24)
        fleet.send(number + 0.002, f"e{number}", "edge-2", "app", inner={"handler_ms": 20},
                   peer="198.51.100.9:4000")
    assert counted(fleet.save(tmp_path, without=["app"])) == (90, 30)
    files = fleet.save(tmp_path)
    assert counted(files)[0] == 90 and "duplicates" in causes(files)


def test_a_few_repeats_to_a_sibling_behind_another_balancer_stay_apart(tmp_path):
    fleet = Fleet("0.1.0")
    for number in range(30):
        fleet.send(number, f"e{number}", inner={"handler_ms": 25}, peer="10.5.0.1:999")
        fleet.app("app-2", number + 0.0024, f"e{number}" if number < 5 else f"other{number}",
                  "10.5.0.2:999", handler_ms=24)
    assert counted(fleet.save(tmp_path, without=["app"])) == (60, 30)


@pytest.mark.parametrize("style", ["now", "0.1.0"])
def test_a_retry_is_not_joined_to_an_attempt_whose_own_half_is_missing(tmp_path, style):
    fleet = Fleet(style, app=4)
    fleet.traffic()
    _, first = fleet.send(5.8, "e", inner={"handler_ms": 30}, status=500)
    second, _ = fleet.send(25.8, "e", inner={"handler_ms": 29}, status=500)
    fleet.records["app"].remove(first)
    fleet.records["edge"].remove(second)
    assert [hosts_of(each) for each in attempts("e", fleet.save(tmp_path))] == [
        ["edge", "edge"], ["app"]]


@STYLES
def test_many_like_retries_each_find_their_own_half(tmp_path, style):
    fleet = Fleet(style, app=-11)
    for event in range(5):
        for number in range(7):
            fleet.send(event + 10 * number + fleet.chance.random(), f"e{event}", status=500,
                       inner={"handler_ms": 20 + number / 100})
    found = attempts("e3", fleet.save(tmp_path))
    assert [each["ms"]["handler"] for each in found] == [20 + number / 100 for number in range(7)]


@STYLES
def test_a_step_of_one_clock_loses_nothing(tmp_path, style):
    fleet = Fleet(style)
    for number in range(80):
        fleet.skews["app"] = (0 if number < 40 else -20.5) + number * 100e-6
        fleet.send(number, f"e{number}")
    assert counted(fleet.save(tmp_path)) == (80, 80)


@STYLES
def test_a_range_takes_an_attempt_by_the_edges_clock(tmp_path, style):
    fleet = Fleet(style, app=12)
    fleet.traffic()
    assert counted(fleet.save(tmp_path, "db"), "--since", at(20), "--until", at(25)) == (5, 5)


@STYLES
def test_a_notice_that_the_app_host_refused_unread_is_joined_by_time(tmp_path, style):
    fleet = Fleet(style, app=-9)
    fleet.traffic()
    fleet.send(7.8, "e", status=413, inner={"event_id": None, "answered_by": "edge"})
    files = fleet.save(tmp_path)
    [joined] = attempts("e", files)
    assert (hosts_of(joined), joined["answered_by"]) == (["edge", "app"], "edge")
    assert counted(files) == (31, 31)


def test_an_id_that_only_the_app_host_found_is_the_attempts(tmp_path):
    fleet = Fleet(app=2)
    fleet.send(0, None, inner={"event_id": "e", "provider": "adyen"})
    files = fleet.save(tmp_path)
    [group] = as_json("report", "--by", "provider", *files)["groups"]
    assert (group["key"], group["count"], group["ms"]["proxy"]["count"]) == ("adyen", 1, 1)
    assert len(attempts("e", files)) == 1


@pytest.mark.parametrize("style, port, expected", [
    ("now", None, 40), ("now", 40000, 40), ("0.1.0", None, 80), ("nat", None, 80)])
def test_requests_without_an_id_join_only_by_their_connection(tmp_path, style, port, expected):
    """With a port, all but the first few are on one kept-alive connection."""
    fleet = Fleet(style, app=-3)
    for number in range(40):
        fleet.send(number / 10, None, port=port if number > 2 else None)
    assert counted(fleet.save(tmp_path)) == (expected, 40)


def test_a_port_that_is_used_again_later_is_another_request(tmp_path):
    fleet = Fleet()
    edge, app = fleet.send(0, None)
    fleet.records["app"] = []
    fleet.app("app", 300, None, app["peer"], app["ms"]["handler"])
    assert counted(fleet.save(tmp_path)) == (2, 1)


def test_records_that_each_claim_to_be_behind_the_other_do_not_vanish(tmp_path):
    fleet = Fleet()
    for host, other in (("edge", "mid"), ("mid", "edge")):
        fleet.add(host, 0, "e", f"{IPS[other]}:1", {"proxy": 0, "remote": 9}, 200, [
            {"address": f"{IPS[other]}:8080", "caller": f"{IPS[host]}:1", "result": "answered"}])
    assert len(attempts("e", fleet.save(tmp_path))) == 1


@pytest.mark.parametrize("seed", range(6))
def test_a_busy_fleet_has_as_many_attempts_as_were_sent(tmp_path, seed):
    chance = random.Random(seed)
    fleet = Fleet(["now", "0.1.0", "nat"][seed % 3], seed,
                  **{host: chance.uniform(-90, 90) for host in IPS})
    sent = defaultdict(list)
    for _ in range(600):
        event_id, handler_ms = f"e{chance.randrange(400)}", round(chance.uniform(10, 12), 3)
        route = [chance.choice(["edge", "edge-2"]), chance.choice(["app", "app-2"])]
        fleet.send(chance.uniform(0, 60), event_id, *route, inner={"handler_ms": handler_ms})
        sent[event_id].append((route, handler_ms))
    files = fleet.save(tmp_path)
    assert counted(files) == (600, 600)
    event_id = max(sent, key=lambda name: len(sent[name]))
    assert sorted((hosts_of(each), each["ms"]["handler"]) for each in attempts(event_id, files)
                  ) == sorted(sent[event_id])


@pytest.mark.parametrize("kind", ["db", "jsonl"])
@pytest.mark.parametrize("at_edge, at_app", [("e", "e"), (None, "e"), (None, None)])
def test_the_app_lends_the_ids_that_the_proxy_lacks(tmp_path, kind, at_edge, at_app):
    fleet = Fleet(app=-3)
    fleet.traffic("edge", "mid", "app")
    lent = {"payment_id": "pi_1", "order_id": "A-7", "batch_events": 3, "event_type": "paid"}
    edge, _, app = fleet.send(15.7, at_edge, "edge", "mid", "app")
    app |= {"event_id": at_app, **lent}
    files = fleet.save(tmp_path, kind)
    for wanted in filter(None, ["A-7", "pi_1", at_app]):
        [joined] = attempts(wanted, files)
        assert hosts_of(joined) == ["edge", "mid", "app"]
        assert joined | lent | {"id": edge["id"], "event_id": at_app} == joined


@pytest.mark.parametrize("field, expected", [(None, 30), ("provider", 60), ("event_type", 60)])
def test_one_id_from_two_providers_or_for_two_types_is_not_joined(tmp_path, field, expected):
    fleet = Fleet("nat")
    fleet.traffic(provider="stripe", event_type="paid")
    for each in fleet.records["app"] if field else []:
        each[field] = "other"
    assert counted(fleet.save(tmp_path)) == (expected, 30)


def test_an_order_id_joins_requests_that_have_no_event_id(tmp_path):
    fleet = Fleet("nat", app=40)
    for number in range(30):
        fleet.send(number, None, order_id=f"A-{number}")
    assert counted(fleet.save(tmp_path)) == (30, 30)


@STYLES
def test_the_order_of_the_hosts_records_changes_no_join(style):
    fleet = Fleet(style, app=-7.5)
    fleet.traffic(count=20)
    fleet.traffic("edge-2", "app", count=20)
    for edge in "edge", "edge-2":  # two copies that cross at one moment
        fleet.send(9.5, "twice", edge, "app", inner={"handler_ms": 700})
    outputs = set()
    for order in list(itertools.permutations(fleet.records.values()))[::2]:
        text = lines(itertools.chain(*order))
        outputs.add(tuple(hooklag(*command, "--json", "-", input=text).stdout
                          for command in (["diagnose"], ["report"], ["show", "twice"])))
    [(_, report, _)] = outputs
    assert json.loads(report)["groups"][0]["count"] == 42


def test_requests_too_close_to_tell_apart_are_still_not_counted_twice(tmp_path):
    fleet = Fleet()
    fleet.traffic(count=10)
    for number in range(3):
        fleet.send(4.7 + number / 1000, None, port=40000, inner={"handler_ms": 0.05})
    assert counted(fleet.save(tmp_path), "--all-requests")[0] == 13
