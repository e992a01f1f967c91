"""`report --html`, opened in Chromium in a network namespace that reaches nothing."""
import html.parser
import json
import random
import re
import struct
from datetime import datetime, timedelta, timezone

START = datetime(2026, 3, 1, 9, tzinfo=timezone.utc)
HOSTILE = '</code></title>"><script>document.title="owned"</script><img src=//x.test/a>=1+1'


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
    shown = rig.run("chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-zygote",
                    f"--user-data-dir={rig.dir}/profile", "--window-size=1200,1600", "--dump-dom",
                    f"--screenshot={rig.dir}/page.png", f"file://{rig.dir}/report.html",
                    timeout=120)
    page = Page(shown.stdout)
    picture = (rig.dir / "page.png").read_bytes()
    assert struct.unpack(">II", picture[16:24])[0] == 1200 and len(picture) > 50000  # not blank
    assert not {"script", "img", "link", "iframe"} & set(page.tags)
    assert not {"src", "href"} & page.attributes and "url(" not in source
    assert page.tags.count("svg") == 6

    assert list(page.sections) == ["verdict", "segments", "lags", "hosts", "events"]
    verdict, _, lags, hosts, events = (" ".join(each.split()) for each in page.sections.values())
    diagnosis = json.loads(rig.hooklag("diagnose", "--json", rig.dir / "records.jsonl").stdout)
    assert verdict.startswith(f"Verdict: {diagnosis['verdict']}")
    assert "app_queue on web-2" in verdict and "clock_drift on web-3" in verdict
    assert len(re.findall(r"2026-03-0[12] \d\d:00 1[23]0 ", lags)) == 24
    assert "2026-03-01 17:00 120" in lags
    assert re.search(r"web-1 970 9 .* web-3 960 0 .* drifted -12\.\d+s", hosts)
    assert f"9m00s · {HOSTILE}" in events and "10 attempts" in events
    assert re.findall(r"2026-03-01 19:(\d\d):00", events) == "01 02 03 04 05 06 07 10".split()
    assert "2 attempts are left out here. The last came 3m00s later" in events
    assert events.count("evt_web-2") == 9


def test_an_unrecognised_senders_500_is_a_failure_and_a_browsers_404_is_not(rig):
    unknown = {"ms": {"handler": 5}, "acked": None, "provider": None, "event_id": None}
    records = [callback(1, "h", 0, method="POST", status=500, **unknown),
               callback(2, "h", 1, method="GET", status=404, **unknown)]
    sections = Page(report(rig, records)).sections
    assert " h 2 1 " in " ".join(sections["hosts"].split())
    assert re.findall(r"(\d+), not acknowledged", sections["events"]) == ["500"]


def test_thin_and_odd_recordings_give_a_page(rig):
    one = callback(1, HOSTILE, 0, ms={"handler": 0})
    assert "no_traffic" in report(rig, [one], "--since", "2026-04-01")
    years_apart = callback(2, "h", -50 * 365 * 86400, ms={"handler": 1e12})
    bare = {"v": 1, "type": "callback", "host": "h", "id": "x", "arrived_at": one["arrived_at"]}
    for records in ([one], [bare], [one, years_apart]):
        source = report(rig, records)
        assert "script" not in Page(source).tags and not re.search(r"\b(nan|inf)\b", source)
        assert len(source) < 30000


def test_a_forgotten_page_name_overwrites_no_records(rig):
    report(rig, [callback(1, "h", 0, ms={"handler": 1})])
    source = rig.dir / "records.jsonl"
    before = source.read_text()
    done = rig.hooklag("report", "--html", source, source)
    assert done.returncode == 2 and "would overwrite" in done.stderr
    assert source.read_text() == before
    assert rig.hooklag("report", "--html", "-", source).stdout.startswith("<!DOCTYPE html>")
    assert rig.hooklag("report", "--html", rig.dir / "no/such.html", source).returncode == 2
