"""Containers and pods in `report` and `show`."""
import pytest

from recordings import as_json, at, callback, hooklag, record, save, traced

KINDS = pytest.mark.parametrize("kind", ["db", "jsonl"])
INGRESS = {"container": "controller", "container_id": "1" * 64, "pod": "ingress-5c",
           "pod_namespace": "edge"}


def pod(name, namespace="shop"):
    return {"container": "app", "container_id": "2" * 64, "pod": name, "pod_namespace": namespace}


def docker(name):
    return {"container": name, "container_id": "3" * 64}


def direct(seconds, where, **fields):
    return callback(seconds, f"evt_{seconds}", provider="stripe", **where, **fields,
                    hops=[{"role": "app", "name": "node", "pid": 9, **where}])


def proxied(seconds, *tries, **fields):
    return callback(seconds, f"evt_{seconds}", provider="stripe", **INGRESS, **fields,
                    hops=[{"role": "proxy", "name": "nginx", "pid": 7, **INGRESS},
                          *({"role": "app", "name": "node", "pid": 9, **each} for each in tries)])


@pytest.fixture
def files(tmp_path, kind):
    first = [proxied(1, pod("pay-a")), proxied(2, pod("pay-a"), pod("pay-b"), handler_ms=900),
             proxied(3, pod("pay-a", "staging")), proxied(4, {}), direct(5, docker("shop-1")),
             direct(6, {})]
    return [save(tmp_path / f"a.{kind}", traced(0, 60, *first)),
            save(tmp_path / f"b.{kind}",
                 traced(0, 60, direct(7, docker("shop-1"), host="web-2"), host="web-2"))]


def counts(*arguments):
    return {group["key"]: group["count"] for group in as_json("report", *arguments)["groups"]}


@KINDS
def test_groups_are_of_the_last_hop(files):
    assert counts("--by", "pod", *files) == {
        "shop/pay-a": 1, "shop/pay-b": 1, "staging/pay-a": 1, None: 4}
    assert counts("--by", "container", *files) == {
        "shop/pay-a/app": 1, "shop/pay-b/app": 1, "staging/pay-a/app": 1, "web-1/shop-1": 1,
        "web-2/shop-1": 1, None: 2}


@KINDS
@pytest.mark.parametrize("patterns, count", [
    (["pay-b"], 1), (["pay-a"], 3), (["staging/*"], 1), (["ingress-*"], 4), (["3" * 12], 2),
    (["pay-b", "shop-1"], 3)])
def test_container_selects_by_any_hop(files, patterns, count):
    flags = [word for pattern in patterns for word in ("--container", pattern)]
    assert counts(*flags, *files) == {"all": count}


@KINDS
def test_a_pattern_that_matches_nothing_lists_the_containers(files):
    said = hooklag("report", "--container", "orders", *files).stderr
    assert "--container orders matches none" in said
    assert "shop/pay-b" in said and "edge/ingress-5c" in said and "shop-1" in said


def test_container_makes_no_page_a_callback(tmp_path):
    page = callback(2, method="GET", path="/cart", **docker("shop-1"))
    path = save(tmp_path / "a.jsonl", traced(0, 60, direct(1, docker("shop-1")), page))
    assert counts("--container", "shop-1", path) == {"all": 1}


def test_another_containers_full_queue_is_left_out(tmp_path):
    overflows = [record("connection", at=at(i), outcome="backlog_overflow", count=5,
                        **docker("admin-1")) for i in range(20)]
    path = save(tmp_path / "a.jsonl", traced(
        0, 60, *(direct(i, docker("shop-1")) for i in range(30)), *overflows))
    for pattern, is_named in ("*", True), ("shop-1", False):
        page = hooklag("report", "--html", "-", "--container", pattern, path).stdout
        assert ("overflowed a full accept queue" in page) == is_named


@KINDS
def test_show_and_the_page_name_the_container(files):
    assert ("via nginx[7] in edge/ingress-5c > node[9] in shop/pay-a > node[9] in shop/pay-b\n"
            in hooklag("show", "evt_2", *files).stdout)
    assert "&middot; in shop/pay-b" in hooklag("report", "--html", "-", *files).stdout


def test_a_containers_name_stays_text(tmp_path):
    path = save(tmp_path / "a.jsonl", traced(0, 60, direct(1, docker("\x1b[2J<script>x"))))
    for arguments in ["show", "evt_1"], ["report", "--by", "container"]:
        shown = hooklag(*arguments, path).stdout
        assert "<script>x" in shown and "\x1b" not in shown
    page = hooklag("report", "--html", "-", path).stdout
    assert "&#60;script&#62;x" in page and "<script>" not in page


def test_the_pages_verdict_names_a_slow_replica(tmp_path):
    path = save(tmp_path / "a.jsonl", traced(0, 120, *(
        direct(i, docker(f"shop-app-{i % 3}") | {"container_id": str(i % 3) * 64},
               handler_ms=20 if i % 3 else 900) for i in range(90))))
    page = hooklag("report", "--html", "-", path).stdout
    assert ", in shop-app-0 on web-1</h1>" in page and "instance_slow in shop-app-0 on" in page
    row = page.partition("<td><b>shop-app-0 on web-1</b>")[2].partition("</tr>")[0]
    assert "finding 1</small> </td><td>30</td><td>0</td><td>901ms</td>" in row


@KINDS
def test_a_compose_service_selects_stored_records(tmp_path, kind):
    path = save(tmp_path / f"a.{kind}", traced(
        0, 60, direct(1, docker("checkout") | {"container_service": "app"}),
        direct(2, docker("shop-admin-1") | {"container_service": "admin"})))
    assert counts("--container", "app", path) == {"all": 1}
