"""The report of three hosts' real traces in Chromium: on a phone, by keyboard and on paper."""
import json
import re
import time

from harness import post
from harness.browser import Browser
from harness.container import Container
from incidents.providers import generic
from page_checks import assert_fits, assert_legible, printed_text

LONG_PATH = "/webhooks/" + "gateway_" * 12
LONG_ID = "evt_" + "0123456789" * 9
LONG_HOST = "payments-web-3.prod.eu-central-1.compute.internal"


def trace_three_hosts(rig, rounds=30, gap_s=0.1, export_ms=1500):
    """An export holds web-2's worker. The third host's senders are 12 s ahead of its clock."""
    boxes, tracers = [Container(rig, number) for number in range(3)], []
    for box, name in zip(boxes, ("web-1", "web-2", LONG_HOST)):
        rig.shop(threads=1 if name == "web-2" else 8, prefix=box.prefix)
        rig.nginx(prefix=box.prefix, env={"LD_LIBRARY_PATH": ""})
        tracers.append(rig.trace("--netns", box.netns, "--port", 443, "--host", name,
                                 "--db", rig.dir / f"{name}.db"))

    def send(box, callback, **orders):
        query = "&".join(f"{name}={value}" for name, value in orders.items())
        return rig.background(post, f"{callback.path}?{query}", callback.body, host=box.ip)

    sent, others = [], []
    for number in range(rounds):
        if number == rounds // 3:
            others.append(rig.background(post, f"/admin/export?sleep={export_ms}",
                                         "", method="GET", host=boxes[1].ip))
        if number in (2, 4, 6):
            sent.append(send(boxes[0], generic(LONG_PATH, LONG_ID), status=500))
        for box in boxes:
            callback = generic(sent_ago_s=-12 * (box is boxes[2]), paid_before_s=0.4)
            sent.append(send(box, callback, sleep=10 + number * 7 % 20))
        time.sleep(gap_s)
    statuses = [each.result().status for each in sent + others]
    assert (statuses.count(500), statuses.count(200)) == (3, 3 * rounds + 1)
    for tracer, count in zip(tracers, (rounds + 3, rounds + 1, rounds)):
        tracer.finish(count)
    return sorted(rig.dir.glob("*.db"))


def shown(browser, chart):
    [text] = browser.texts(f"[aria-labelledby={chart}] .value")
    return text


def read_by_touch(browser, chart):
    """Taps the first period, and then the arrow to each next one."""
    browser.tap(f"input[name={chart}]")
    texts = [shown(browser, chart)]
    while browser.texts(f"[aria-labelledby={chart}] .on"):
        browser.tap(f"[aria-labelledby={chart}] .on")
        texts.append(shown(browser, chart))
        assert texts[-1] != texts[-2]
    return texts


def read_by_keyboard(browser):
    """Tabs through the page. Returns the number of stops, and the values of each chart."""
    charts, stops = {}, 0
    while (browser.press("Tab"), browser.ask("document.activeElement != document.body"))[1]:
        stops += 1
        assert stops < 100
        if chart := browser.ask("document.activeElement.name"):
            assert chart not in charts
            charts[chart] = set()
            while (text := shown(browser, chart)) not in charts[chart]:
                charts[chart].add(text)
                browser.press("ArrowRight")
    return stops, charts


def callbacks_in(values):
    return sum(int(re.search(r"(\d+) callbacks?\b", each)[1]) for each in values)


def test_three_traced_hosts_read_well_on_a_phone_by_keyboard_and_on_paper(rig):
    files, page = trace_three_hosts(rig), rig.dir / "report.html"
    assert rig.hooklag("report", "--html", page, "--zone", "Asia/Manila", *files).returncode == 0
    findings = json.loads(rig.hooklag("diagnose", "--json", *files).stdout)["findings"]
    assert {("app_queue", "web-2"), ("clock_drift", LONG_HOST)} <= {
        (each["cause"], each["host"]) for each in findings}

    with Browser(rig) as browser:
        assert_fits(browser, page)
        assert_legible(browser, page)

        browser.open(page)
        stops, charts = read_by_keyboard(browser)
        assert stops < 60
        assert {name: callbacks_in(values) for name, values in charts.items()
                if not name.startswith("host")} == {
            "all": 93, "upstream": 93, "app": 93, "handle": 93,
            "edge": 63, "delivery": 63, "bent-edge": 30, "bent-delivery": 30}
        assert {browser.texts(f"#{name} b")[0]: callbacks_in(charts[name])
                for name in ("host0", "host1", "host2")} == {
            "web-1": 33, "web-2": 30, LONG_HOST: 30}

        browser.open(page, 360, touch=True)
        assert re.match(r"Highest: .* UTC\+08:00 .* app_backlog .* finding \d",
                        shown(browser, "all"))
        for chart in "all", "bent-edge":
            assert set(read_by_touch(browser, chart)) == charts[chart]
        assert any(each.endswith("to take them, on web-2") for each in browser.texts(".wide .lane"))

        paper = printed_text(rig, browser, page)
    assert re.search(r"drifted -1[12]\.\ds .* -1[12]\.\ds 0 ", paper), "a clock's columns"
    assert re.search(r" total 93 ", paper), "a table that is folded on the screen"
    assert "Bent by a wrong clock" in paper and "arrow keys" not in paper
    assert LONG_ID in paper.replace(" ", "") and LONG_PATH in paper.replace(" ", "")
