"""`report --html`, opened in Chromium in a network namespace that reaches nothing."""
import html.parser
import json
import random
import re
from datetime import datetime, timedelta, timezone

import pytest

from harness.browser import Browser
from page_checks import assert_fits, assert_legible, printed_text

START = datetime(2026, 3, 1, 9, tzinfo=timezone.utc)
HOSTILE = '</code></title>"><script>document.title="owned"</script><img src=//x.test/a>=1+1'
# For each finding above the first chart, the bars whose middles lie under its lines.
MARKED_BARS = """
const box = each => each.getBoundingClientRect(), middle = bar => box(bar).x + box(bar).width / 2;
const under = (bar, line) => box(line).left < middle(bar) && middle(bar) < box(line).right;
[...document.querySelectorAll(".wide .lane")].map(lane => [...document.getElementsByName("all")]
    .filter(bar => [...lane.querySelectorAll("i")].some(line => under(bar, line)))
    .map(bar => bar.id))
"""


def callback(number, host, at_s, clock_s=0, **fields):
    ms = fields.pop("ms")
    arrived = START + timedelta(seconds=at_s)

    def after(delay_ms):
        return (arrived + timedelta(milliseconds=delay_ms)).isoformat(timespec="microseconds")
    total = sum(ms.values())
    in_app = {"received_at": after(total - ms["handler"]), "handled_at": after(total),
              "answered_by": "app"} if "handler" in ms else {"answered_by": "edge"}
    return {"v": 1, "type": "callback", "host": host, "id": f"{host}-{number}", "ms": ms,
            "total_ms": total, "arrived_at": after(0), "first_byte_at": after(3),
            "edge_at": after(3), "paid_at": after(-1000 * clock_s - 900 - number % 500),
            "sent_at": after(-1000 * clock_s - 80 - number % 90), "path": "/pay", "status": 200,
            "outcome": "answered", "acked": True, "provider": "generic",
            "event_id": f"evt_{host}_{number}", "attempt": 1, **in_app, **fields}


def a_day():
    """web-2 queues for 3 hours, web-3's clock is 12 s slow, and an event is refused 9 times."""
    chance = random.Random(7)
    for number in range(2880):
        host = f"web-{number % 3 + 1}"
        queued = host == "web-2" and 1200 <= number < 1560
        yield callback(number, host, 30 * number, -12 * (host == "web-3"), ms={
            "tcp": 0.4, "tls": 2.5, "proxy": 0.2, "handler": round(chance.uniform(20, 90), 3),
            "app_backlog": round(chance.uniform(800, 3000), 3) if queued else 0.1})
    for attempt in (10, 3, 1, 2, 9, 4, 5, 6, 8, 7):
        refused = {"status": 403, "acked": False, "ms": {"tcp": 0.4, "tls": 2.5, "proxy": 0.3}}
        yield callback(9000 + attempt, "web-1", 7200 + 60 * attempt, event_id=HOSTILE, path=HOSTILE,
                       event_type=HOSTILE, attempt=attempt,
                       **refused if attempt < 10 else {"ms": {"tls": 2.5, "handler": 40}})


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.sections = [], set(), {}
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.attributes |= {name for name, _ in attributes}
        if tag == "section":
            self.sections[dict(attributes)["id"]] = ""

    def handle_data(self, data):
        if self.sections:
            self.sections[list(self.sections)[-1]] += data + " "


def report(rig, records, *flags):
    source = rig.write("records.jsonl", "".join(json.dumps(each) + "\n" for each in records))
    done = rig.hooklag("report", "--html", rig.dir / "report.html", *flags, source)
    assert (done.returncode, done.stderr) == (0, "")
    return (rig.dir / "report.html").read_text()


def test_the_page_shows_the_verdict_first_and_senders_text_as_text(rig):
    source = report(rig, a_day(), "--zone", "+08:00")
    assert (rig.dir / "report.html").stat().st_mode & 0o777 == 0o600
    with Browser(rig) as browser:
        browser.open(rig.dir / "report.html", 360, touch=True)
        page = Page(browser.ask("document.documentElement.outerHTML"))
        links = browser.ask("[...document.links].map(each => each.getAttribute('href'))")
        charts, lanes = browser.texts("#segments figcaption b"), browser.texts(".wide .lane")
        flags, times = browser.texts(".flag"), browser.texts(".wide .times span")
        marked = browser.ask(MARKED_BARS)
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert "src" not in page.attributes and "url(" not in source
    assert all(each.startswith("#") for each in links)

    assert list(page.sections) == [
        "verdict", "segments", "hosts", "events", "lags", "host-clocks", "terms"]
    verdict, _, hosts, events, lags, clocks, terms = (
        " ".join(each.split()) for each in page.sections.values())
    assert charts[0] == "All hosts, averaged together"
    assert sorted(charts[1:]) == ["web-1", "web-2", "web-3"]
    assert times == ["18:00 1 Mar", "00:00 2 Mar", "06:00", "12:00"]
    assert dict(zip(lanes, marked)) == {
        "1 The proxy refused callbacks before the app saw them, on web-1": ["all-2"],
        "2 Callbacks waited for the app to take them, on web-2": ["all-10", "all-11", "all-12"]}
    assert len(flags) == 2 and all("On web-3, the clock was 12.0s slow" in each for each in flags)
    for lag, callbacks, p50 in ("app", 120, r"0\.\d+ms"), ("edge", 80, r"1\d\dms"), (
            "bent-edge", 40, r"-11\.9s"):
        figure = Page("<section id=lag>" + re.search(f'id="{lag}".*?</figure>', source, re.S)[0])
        assert len(re.findall(rf"2026-03-0[12] \d\d:00:00 UTC\+08:00 {callbacks} {p50} ",
                              figure.sections["lag"])) == 23 + (lag == "bent-edge")
    assert "of all hosts together" in lags
    assert re.search(r"web-1 finding \d 970 9 .* web-3 wrong clock 960 0 ", hosts)
    assert re.search(r"web-3 drifted -12\.\d+s by peers -11\.9s 0 Its lags are bent", clocks)
    assert "Least lag is the shortest time" in clocks
    for term in "tcp tls proxy app_backlog handler mean p99 drifted attempt".split():
        assert f" {term} " in terms

    diagnosis = json.loads(rig.hooklag("diagnose", "--json", rig.dir / "records.jsonl").stdout)
    assert re.search(r"Finding (\w+)", verdict)[1] == diagnosis["verdict"]
    assert "take them, on web-2" in verdict and "Wrong clock on web-3" in verdict
    assert f"9m00s after it first came · {HOSTILE}" in events and "10 attempts" in events
    assert re.findall(r"came at 2026-03-01 19:(\d\d):00", events) == [
        f"{minute:02}" for minute in range(1, 11)]
    assert events.count("evt_web-2") == 9


def test_an_unrecognised_senders_500_is_a_failure_and_a_browsers_404_is_not(rig):
    unknown = {"ms": {"handler": 5}, "acked": None, "provider": None, "event_id": None}
    records = [callback(1, "h", 0, method="POST", status=500, **unknown),
               callback(2, "h", 1, method="GET", status=404, **unknown)]
    sections = Page(report(rig, records)).sections
    assert re.search(r" h (finding 1 )?2 1 ", " ".join(sections["hosts"].split()))
    assert re.findall(r"(?:Failed|Refused)[a-z ]* with (\d+)", sections["events"]) == ["500"]


def test_thin_and_odd_recordings_give_a_page(rig):
    one = callback(1, HOSTILE, 0, ms={"handler": 0})
    assert "no_traffic" in report(rig, [one], "--since", "2026-04-01")
    years_apart = callback(2, "h", -50 * 365 * 86400, ms={"handler": 1e12})
    bare = {"v": 1, "type": "callback", "host": "h", "id": "x", "arrived_at": one["arrived_at"]}
    for records in ([one], [bare], [one, years_apart]):
        source = report(rig, records)
        assert "script" not in Page(source).tags and not re.search(r"\b(nan|inf)\b", source)
        assert len(source) < 50000


def many_hosts(count):
    """The last host queues."""
    return (callback(number, f"web-{number % count + 1}", number, ms={
        "handler": 40, "app_backlog": 3000 if number % count == count - 1 else 0.1})
        for number in range(12 * count))


def test_the_host_that_the_verdict_names_comes_first_of_many(rig):
    source = report(rig, many_hosts(300))
    sections = {name: " ".join(text.split()) for name, text in Page(source).sections.items()}
    assert "web-300" in sections["verdict"]
    hosts = re.findall(r"web-\d+", sections["hosts"])
    assert hosts[0] == "web-300" and len(set(hosts)) == 300
    assert re.findall(r'id="host\d"><b>(.*?)</b>', source)[0] == "web-300"
    assert "290 more hosts" in sections["hosts"] and len(source) < 500000


def test_a_host_with_no_callbacks_is_listed_if_the_verdict_names_it(rig):
    dropped = [{"v": 1, "type": "connection", "host": "web-9", "outcome": "firewall_drop",
                "at": (START + timedelta(seconds=second)).isoformat(), "count": 1}
               for second in range(30)]
    sections = Page(report(rig, dropped)).sections
    assert "web-9" in sections["verdict"] and "segments" not in sections
    assert " web-9 finding 1 0 0 - - - " in " ".join(sections["hosts"].split()) + " "


def test_only_the_lags_of_a_sender_in_the_wrong_zone_are_set_apart(rig):
    right = [callback(number, "h", number, ms={"handler": 5}) for number in range(40)]
    wrong = [callback(number, "h", number, -8 * 3600, ms={"handler": 5}, provider="alipay",
                      zone_assumed=True) for number in range(40, 70)]
    source = report(rig, right + wrong)
    for chart, callbacks in ("edge", 40), ("bent-edge", 30), ("app", 70):
        assert re.search(rf'id="{chart}".*?whole time</td><td>(\d+)', source, re.S)[1] == str(
            callbacks)
    assert "On h, a sender's times were 8h00m off" in source


def summer_time_ends():
    """From 22:00 in Berlin until 06:00, which is nine hours."""
    start_s = (datetime(2026, 10, 24, 20, tzinfo=timezone.utc) - START).total_seconds()
    return (callback(number, "h", start_s + 600 * number, ms={"handler": 40})
            for number in range(54))


def test_the_axis_and_the_values_follow_a_change_of_the_clocks(rig):
    source = report(rig, summer_time_ends(), "--zone", "Europe/Berlin")
    axis = re.search(r'class="times dense.*?</div>', source, re.S)[0]
    assert [" ".join(each.split()) for each in re.findall(r">([^<]+)</span>", axis)] == [
        "22:00 24 Oct +02:00", "23:00", "00:00 25 Oct", "01:00", "02:00", "02:00 +01:00", "03:00",
        "04:00", "05:00"]
    for period in ("02:00:00 to 02:10:00 UTC+02:00", "02:50:00 UTC+02:00 to 02:00:00 UTC+01:00",
                   "02:00:00 to 02:10:00 UTC+01:00"):
        assert f"<small>2026-10-25 {period}</small> <span><b>40.0ms</b> for 1 callback<" in source
    assert "Times are in UTC+02:00, then in UTC+01:00 from 2026-10-25 02:00." in source
    assert "1 callbacks" not in source


@pytest.mark.long
@pytest.mark.parametrize("records, on_paper", [
    (a_day, "web-3 drifted"), (lambda: many_hosts(200), "web-199"), (summer_time_ends, "+01:00"),
    (lambda: [callback(1, "h" * 60, 0, ms={"handler": 1e9})], "for 1 callback")],
    ids=["a day", "200 hosts", "summer time", "one callback"])
def test_nothing_is_cut_off_on_a_phone_or_on_paper(rig, records, on_paper):
    report(rig, records(), "--zone", "Europe/Berlin")
    with Browser(rig) as browser:
        assert_fits(browser, rig.dir / "report.html")
        assert_legible(browser, rig.dir / "report.html")
        assert on_paper in printed_text(rig, browser, rig.dir / "report.html")


def test_a_forgotten_page_name_overwrites_no_records(rig):
    report(rig, [callback(1, "h", 0, ms={"handler": 1})])
    source = rig.dir / "records.jsonl"
    before = source.read_text()
    done = rig.hooklag("report", "--html", source, source)
    assert done.returncode == 2 and "would overwrite" in done.stderr
    assert source.read_text() == before
    assert rig.hooklag("report", "--html", "-", source).stdout.startswith("<!DOCTYPE html>")
    assert rig.hooklag("report", "--html", rig.dir / "no/such.html", source).returncode == 2
