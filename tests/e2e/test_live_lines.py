"""What `trace` and its metrics show while callbacks hang, and what --slow leaves out."""
import re
import time

import pytest

from backends import scrape
from harness import DELAY_MS, Connection, hangs, post, request, wait_for

POSTGRESQL = r"PostgreSQL \(postgres\) at 127.0.0.1:5432"
ROW = r"(?m)^\d\d:\d\d:\d\d +(\d+|-) .* (/\S*).*$"
METRICS = ("--metrics", "127.0.0.1:9464", "--host", "h")


def metric(name, stage=None):
    labels = f',stage="{stage}"' if stage else ""
    return scrape(9464)[f'hooklag_{name}{{host="h"{labels}}}']


def gauges():
    return metric("open_callbacks"), metric("oldest_open_callback_age_seconds")


def news(text):
    """The live lines, each joined with those that continue it."""
    joined = re.sub(r"\n(hooklag: )?live  +", " ", text)
    return re.findall(r"(?m)^(?:hooklag: )?live \S+ (.*)$", joined)


def opened(text):
    return [each for each in news(text) if each.startswith("open ")]


def blames_postgresql(text):
    return any(re.match("verdict handler_downstream .* peer +PostgreSQL .*:5432 evidence ", each)
               for each in news(text))


def test_a_hang_shows_with_its_peer_while_it_lasts(rig):
    with hangs.shop(rig) as lock:
        table = rig.trace("--port", 443, as_json=False)
        lines = rig.trace("--port", 443)
        quiet = rig.trace("--port", 443, "--quiet", *METRICS, as_json=False)
        assert gauges() == (0, 0)
        lock.hang(5)
        wait_for(lambda: len(opened(table.stdout)) == len(opened(lines.stderr)) == 5, "the lines")
        for line in opened(table.stdout) + opened(lines.stderr):
            assert re.fullmatch(rf"open 2\.\d\ds in the handler, waiting for {POSTGRESQL}"
                                rf";? {hangs.PATH}; event evt_hang\d+", line)
        wait_for(lambda: metric("stage_age_seconds", "handler") >= 2, "the age")
        assert metric("open_callbacks") == metric("stage_open_callbacks", "handler") == 5
        wait_for(lambda: blames_postgresql(table.stdout) and blames_postgresql(lines.stderr),
                 "the verdict")
        assert not re.search(f"{ROW}|Verdict:", table.stdout) and not lines.records()

        assert lock.release() == [200] * 5
        wait_for(lambda: gauges() == (0, 0), "the gauges to fall")
        assert metric("stage_age_seconds", "handler") == 0
    assert len(lines.finish(5)) == 5 and table.stop() == quiet.stop() == 0
    assert len(re.findall(ROW, table.stdout)) == 5 and table.stdout.count("Verdict:") == 1
    assert max(map(len, table.stdout.splitlines())) <= 100
    assert not news(quiet.stdout + quiet.stderr + table.stderr)


@pytest.mark.long
def test_a_flood_is_summed_up_and_counted_in_full(rig):
    with hangs.shop(rig) as lock:
        table = rig.trace("--port", 443, *METRICS, as_json=False)
        lock.hang(200, queued=192)
        table.wait_until(lambda: "200 open for over 2s, not all listed: 192 " in table.stdout,
                         "the whole crowd")
        assert metric("open_callbacks") == 200 and metric("stage_open_callbacks", "handler") == 8
        assert 10 <= len(opened(table.stdout)) <= 20
        assert lock.release() == [200] * 200
        wait_for(lambda: gauges() == (0, 0), "the gauges to fall")


@pytest.mark.long
def test_a_hang_from_before_the_trace_has_a_gauge_of_its_own(rig):
    with hangs.shop(rig) as lock:
        lock.hang(5)
        rig.trace("--port", 443, *METRICS)
        wait_for(lambda: metric("earlier_open_requests") == 5, "the requests to be found")
        assert gauges() == (0, 0) and lock.release() == [200] * 5
        wait_for(lambda: metric("earlier_open_requests") == 0, "the gauge to fall")


@pytest.mark.long
def test_only_callbacks_that_are_given_up_on_are_slow_failures(rig):
    def leave(data):
        with Connection() as sender:
            sender.send(data)
            time.sleep(2.5)

    rig.shop(threads=8)
    rig.nginx()
    tracer = rig.trace("--port", 443, "--all-requests", *METRICS)
    for sent in [hangs.stripe("/pay?sleep=9000"), request("/poll?sleep=9000"),
                 request("/events?sleep=9000", b"", method="GET"), hangs.stripe("/pay?status=500"),
                 *(hangs.stripe(f"/pay?sleep=2100&status={status}") for status in (200, 400, 503))]:
        rig.background(leave, sent)
    tracer.wait(7)
    assert metric("slow_failures_total", "handler") == 2


def test_the_gauges_outlast_the_first_recognised_callback(rig):
    rig.shop()
    tracer = rig.trace("--port", 8080, *METRICS)
    with Connection(8080) as sender:
        sender.send(hangs.stripe("/pay?sleep=60000"))
        wait_for(lambda: metric("open_callbacks") == 1, "the gauge")
        post("/pay", '{"event_id": "a"}', port=8080)
        wait_for(lambda: metric("judging_all_requests") == 0, "the callback to be recognised")
        assert metric("open_callbacks") >= 1
    tracer.finish(2)


def test_slow_narrows_what_is_printed_and_nothing_else(rig):
    rig.shop()
    config = rig.write("hooklag.conf", f"port = 8080\nslow = {DELAY_MS // 2} ms\n")
    database = rig.dir / "all.db"
    table = rig.trace("--config", config, "--db", database, *METRICS, as_json=False)
    lines = rig.trace("--port", 8080, "--slow", f"{DELAY_MS / 2000}s")
    for number, target in enumerate(["/quick"] * 4 + ["/failed?status=500",
                                                      f"/slow?sleep={DELAY_MS}"]):
        post(target, f'{{"event_id": "e{number}"}}', port=8080)
    lines.wait(2)
    table.wait_until(lambda: re.search("handler +/slow", table.stdout), "the last row")
    assert metric("callback_duration_seconds_count") == 6
    assert table.stop() == lines.stop() == 0

    assert re.findall(ROW, table.stdout) == [("500", "/failed"), ("200", "/slow")]
    assert [record["path"] for record in lines.records()] == ["/failed", "/slow"]
    assert "Summary: 6 callbacks" in table.stdout and lines.summary["callbacks"] == 6
    assert sum(each["events"] for each in lines.records("loss", where="filter")) == 4
    assert lines.summary["lost_events"] == 0
    for tracer in (table, lines):
        assert f"only the callbacks that fail or take {DELAY_MS // 2}ms or more" in tracer.stderr
    stored = rig.hooklag("diagnose", database)
    assert f"Verdict: {lines.summary['verdict']} " in stored.stdout and not stored.stderr
    assert rig.hooklag("export", "--json", database).stdout.count('"type":"callback"') == 6

    # Among the lines, every callback is slow or failed, and no failure has its retry.
    orders = rig.write("orders.csv", "order_id\n1\n")
    for command in (["diagnose"], ["report"], ["rules"], ["reconcile", "--orders", orders],
                    ["diagnose", database, "--baseline"]):
        done = rig.hooklag(*command, lines.stdout_path)
        assert (done.returncode, done.stdout) == (2, "") and "needs every callback" in done.stderr
    shown = rig.hooklag("show", "e5", lines.stdout_path)
    assert "/slow" in shown.stdout and "is from trace --slow" in shown.stderr


@pytest.mark.parametrize("value, words", [
    ("500", "a unit"), ("fast", "such as 500ms"), ("-1s", "such as 500ms"), ("", "such as 500ms")])
def test_slow_refuses_what_is_no_clear_duration(rig, value, words):
    done = rig.hooklag("trace", "--port", 8080, "--slow", value)
    assert done.returncode == 2 and "--slow" in done.stderr and words in done.stderr
