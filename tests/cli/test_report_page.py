"""What the HTML report says, and that `diagnose` and the terminal's report agree with it."""
import html
import random
import re

import pytest
from recordings import as_json, at, callback, hooklag, record, save, traced

HOUR = 3600
HOSTILE = '</code></h4>"><script>alert(1)</script><img src=//x.test/a>`{s}%s'
KINDS = pytest.mark.parametrize("kind", ["db", "jsonl"])


def notice(seconds, event_id, host="web-1", clock_s=0, held_s=1, queued_ms=0, status=200,
           first_s=None, **fields):
    """An attempt that truly came at `seconds`, of an event whose first was sent at `first_s`."""
    sent = (seconds if first_s is None else first_s) - 0.08
    ms = {"tcp": 1, "app_backlog": queued_ms, "handler": 20} if status == 200 else {"proxy": 3.2}
    return callback(seconds + clock_s, event_id, status=status, **{
        "host": host, "provider": "generic", "event_type": "paid", "read_whole": True, "ms": ms,
        "total_ms": sum(ms.values()), "first_byte_at": at(seconds + clock_s + 0.001),
        "sent_at": at(sent), "paid_at": at(sent - held_s),
        "handled_at": at(seconds + clock_s + sum(ms.values()) / 1000) if status == 200 else None,
        "answered_by": "app" if status == 200 else "edge", **fields})


def retried(seconds, event_id, waits, last=200, **fields):
    return [notice(seconds + wait, event_id, first_s=seconds, attempt=number + 1,
                   status=403 if wait != waits[-1] or last != 200 else 200, **fields)
            for number, wait in enumerate(waits)]


def steady(count, clocks=None, step_s=30, **fields):
    hosts = list((clocks or {"web-1": 0}).items())
    return [notice(step_s * i, f"evt_0_{i}", *hosts[i % len(hosts)], **fields)
            for i in range(count)]


def a_day(from_s=0):
    """web-2 queues from its 10th hour to its 13th, and twice more. web-3's clock is 12 s slow."""
    chance = random.Random(7)
    for i in range(2880):
        host = f"web-{i % 3 + 1}"
        is_queued = host == "web-2" and (1200 <= i < 1560 or i in (100, 2701))
        yield notice(from_s + 30 * i, f"evt_{i}", host, -12 * (host == "web-3"),
                     queued_ms=chance.randrange(3000, 9000) if is_queued else 0)
    yield from retried(from_s + 2 * HOUR, "evt_refused", [0, 60, 300], last=403)
    yield from retried(from_s + 3 * HOUR, HOSTILE, [15 * n for n in range(12)], path=HOSTILE)
    yield notice(from_s + 5 * HOUR + 1, "evt_held", held_s=600)
    yield notice(from_s + 6 * HOUR + 1, "evt_held_3", "web-3", -12, held_s=500)
    yield notice(from_s + 7 * HOUR + 1, "evt_moved", status=403)
    yield notice(from_s + 7 * HOUR + 61, "evt_moved", "web-3", -12, first_s=from_s + 7 * HOUR + 1)


def saved(directory, records, kind="jsonl"):
    records = sorted(records, key=lambda each: each["arrived_at"])
    return [save(directory / f"{host}.{kind}", [each for each in records if each["host"] == host])
            for host in sorted({each["host"] for each in records})]


def text_of(markup):
    return " ".join(html.unescape(re.sub(r"</?(?:b|code|small|span|a)\b[^>]*>|(<[^>]*>)",
                                         lambda tag: " " if tag[1] else "", markup)).split())


class Page:
    def __init__(self, *arguments):
        done = hooklag("report", "--html", "-", *arguments)
        assert done.returncode == 0, done.stderr
        self.source = done.stdout
        sections = dict(re.findall(r'<section id="(\w+)"[^>]*>(.*?)</section>', self.source, re.S))
        self.verdict, self.worst = text_of(sections["verdict"]), text_of(sections.get("events", ""))
        self.headline = text_of(re.search("<h1>(.*?)</h1>", self.source)[1])
        self.events = sections.get("events", "").split('<div class="event">')[1:]
        self.headings = [text_of(re.search("<h4>(.*?)<small>", each)[1]) for each in self.events]

    def event(self, event_id):
        [found] = [each for each, heading in zip(self.events, self.headings)
                   if heading.endswith(f" · {event_id}")]
        return found

    def attempts(self, event_id):
        return {int(number): text_of(line) for number, line in
                re.findall(r'<li value="(\d+)">(<p>.*?</p>)', self.event(event_id))}


@pytest.fixture(scope="module")
def day(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("day"), a_day())


@pytest.fixture(scope="module")
def page(day):
    return Page(*day)


def test_the_queue_comes_first_once_with_when_and_how_much(day, page):
    queued = [each["ms"]["app_backlog"] for each in a_day() if each["ms"].get("app_backlog")]
    minutes, seconds = divmod(round(sum(queued) / 1000), 60)
    assert page.headline == "1. Callbacks waited for the app to take them, on web-2"
    assert ("When Mostly 2026-03-14 19:00:00 to 22:00:00 UTC"
            f" How much 122 callbacks, and {minutes}m{seconds:02}s of delay in all") in page.verdict
    terminal = " ".join(hooklag("diagnose", *day).stdout.split())
    for told in page.verdict, terminal:
        assert told.count("waited for the app to accept them") == 1
        assert told.count(f"{minutes}m{seconds:02}s") == 1
        assert "Mostly 2026-03-14 19:00:00 to 22:00:00 UTC" in told
        assert "One host is slower than the others (instance_slow on web-2" in told
        assert told.index("app_queue") < told.index("clock_drift")
        assert "Mostly 2026-03-14 11:00:00 to 11:10:00 UTC, 12:00:00 to 12:05:00 UTC and" in told
        assert "Provider: generic. When: 2026-03-14 14:00:01 to 14:59:49 UTC." in told
    assert "1. app_queue on web-2" in terminal


def test_json_keeps_every_finding_and_puts_the_clock_last(day):
    verdict = as_json("diagnose", *day, status=1)
    found = [(each["cause"], each["host"]) for each in verdict["findings"]]
    assert found[:2] == [("instance_slow", "web-2"), ("app_queue", "web-2")]
    assert found[-1] == ("clock_drift", "web-3")
    queue = verdict["findings"][1]
    assert (queue["first_at"], queue["last_at"]) == (at(3000), at(2701 * 30))
    assert queue["periods"] == [{"from_at": at(10 * HOUR), "to_at": at(13 * HOUR)}]


def test_two_incidents_are_two_periods_and_a_steady_fault_is_one(tmp_path):
    def periods(is_slow):
        files = saved(tmp_path, [notice(30 * i, f"e{i}", queued_ms=900 * is_slow(i))
                                 for i in range(1440)])
        [finding] = as_json("diagnose", *files, status=1)["findings"]
        return [(each["from_at"], each["to_at"]) for each in finding["periods"]]
    assert periods(lambda i: i // 120 in (2, 5)) == [
        (at(2 * HOUR), at(3 * HOUR)), (at(5 * HOUR), at(719 * 30))]
    assert periods(lambda i: i % 7 == 0) == [(at(0), at(1435 * 30))]


def test_an_incident_weeks_ago_keeps_its_period_among_stray_cases(tmp_path):
    incident = [notice(3 * 24 * HOUR + 20 * i, f"q{i}", queued_ms=900) for i in range(360)]
    month = [notice(1800 * i + 9, f"e{i}", queued_ms=900 * (i % 31 == 0)) for i in range(1440)]
    [finding] = as_json("diagnose", *saved(tmp_path, incident + month), status=1)["findings"]
    assert finding["periods"] == [{"from_at": at(72 * HOUR), "to_at": at(74 * HOUR)}]


def test_a_wrong_clock_alone_does_not_head_the_page(tmp_path):
    files = saved(tmp_path, steady(90, {"web-1": 0, "web-2": 0, "web-3": 300}))
    page = Page(*files)
    assert page.headline == "No common cause of delay was found"
    assert "Wrong clock on web-3 Effect A wrong clock or zone delays no payment" in page.verdict
    assert as_json("diagnose", *files, status=1)["verdict"] == "clock_drift"


def test_the_worst_are_the_never_acknowledged_and_then_the_latest(page):
    assert "1 event was never acknowledged." in page.verdict
    assert page.headings[:5] == [
        "Never acknowledged · evt_refused",
        "Done 10m00s after the payment · evt_held",
        "Done at least 8m20s after the payment · evt_held_3",
        f"Done 2m46s after the payment · {HOSTILE}",
        "Done at least 49.1s after the payment · evt_moved"]
    assert len(page.headings) == 11
    assert "and sent 10m00s later. Attempt 1 came 80.0ms later." in text_of(page.event("evt_held"))
    assert "handler" not in page.event("evt_held") and "app_backlog" in page.events[5]


def test_a_wrong_clock_is_flagged_beside_what_it_bends(page):
    flag = "bent: the clock of web-3 was 12.0s slow"
    assert flag in text_of(page.event("evt_held_3"))
    assert f"48.0s after attempt 1 (may be {flag})" in page.attempts("evt_moved")[2]
    assert "bent" not in page.event("evt_held")


@pytest.mark.parametrize("clock_s", [900, 8 * HOUR, -8 * HOUR])
def test_a_wrong_clock_makes_no_payment_late_and_hides_none(tmp_path, clock_s):
    page = Page(*saved(tmp_path, [
        *steady(300, {"web-1": 0, "web-2": 0, "web-3": clock_s}),
        notice(50, "late", held_s=300), notice(60, "late_there", "web-3", clock_s, held_s=400)]))
    assert page.headings[0] == (
        "Done at least 6m40s after the payment · late_there" if clock_s == 900 else
        "Done about 6m40s after the payment, if the zone is wrong · late_there")
    assert page.headings[1] == "Done 5m00s after the payment · late"
    assert " 1.10s after" in page.headings[2]


def test_a_senders_wrong_zone_bends_no_gap_between_hosts(tmp_path):
    zoned = {"web-1": -8 * HOUR, "web-2": -8 * HOUR}
    page = Page(*saved(tmp_path, [
        *steady(60, zoned), notice(5, "e", "web-1", -8 * HOUR, status=403),
        notice(305, "e", "web-2", -8 * HOUR, first_s=5)]))
    assert page.headings[0] == "Done about 5m01s after the payment, if the zone is wrong · e"
    assert "5m00s after attempt 1 · web-2" in page.attempts("e")[2]
    assert "a wrong time zone puts web-1 8h00m behind the sender" in text_of(page.event("e"))


@pytest.mark.parametrize("clock_s", [12, 400])
def test_refusals_point_to_a_clock_that_could_fail_a_signature(tmp_path, clock_s):
    records = steady(90, {"web-1": 0, "web-2": 0, "web-3": clock_s})
    for each in records[2::3]:
        each.update(status=400, acked=False)
    first, *_, last = as_json("diagnose", *saved(tmp_path, records), status=1)["findings"]
    assert (first["cause"], last["cause"]) == ("not_acked", "clock_drift")
    assert ("See the clock_drift on web-3" in first["next"]) == (clock_s > 300)


def test_every_attempt_is_numbered_with_its_gap(page):
    attempts = page.attempts(HOSTILE)
    assert list(attempts) == list(range(1, 13))
    assert attempts[1].startswith("Refused by the proxy with 403, after 3.20ms")
    assert attempts[12].startswith("Acknowledged with 200, after 21.0ms")
    assert all(f"15.0s after attempt {number - 1} " in attempts[number] for number in range(2, 13))


@pytest.mark.parametrize("count, shown, left_out", [
    (130, [*range(1, 101), 130], "29 attempts are"), (102, [*range(1, 101), 102], "1 attempt is")])
def test_attempts_past_the_limit_are_counted(tmp_path, count, shown, left_out):
    page = Page(*saved(tmp_path, retried(0, "e", range(count))))
    assert list(page.attempts("e")) == shown and f"{left_out} left out here" in page.worst
    assert f" {count - 100}.0" in page.attempts("e")[count].split("after attempt 100")[0]


def test_an_event_with_thousands_of_attempts_crowds_out_no_other(tmp_path):
    page = Page(*saved(tmp_path, [*retried(0, "flood", range(4200), last=403),
                                  *retried(5000, "e", [0, 9])]))
    assert page.headings == ["Never acknowledged · flood", "Done 10.1s after the payment · e"]
    assert "4200 attempts" in page.worst and "4100 attempts are left out" in page.worst


@KINDS
@pytest.mark.parametrize("flags", [[], ["--until", at(100)], ["--container", "app-1"]])
def test_an_event_that_was_acknowledged_elsewhere_or_later_is_only_late(tmp_path, kind, flags):
    page = Page(*flags, *saved(tmp_path, [
        notice(10, "e", status=403, container="app-1"),
        notice(20, "lost", status=403, container="app-1"),
        notice(610, "e", "web-2", first_s=10, container="app-2")], kind))
    assert page.headings == ["Never acknowledged · lost", "Done 10m01s after the payment · e"]
    assert "1 event was never acknowledged" in page.verdict and list(page.attempts("e")) == [1, 2]


def test_a_retry_is_found_in_lines_with_any_spacing(tmp_path):
    [path] = saved(tmp_path, retried(0, "e", [0, 600]))
    path.write_text(path.read_text().replace('"event_id": ', '"event_id"\t :  '))
    assert Page("--until", at(9), path).headings == ["Done 10m01s after the payment · e"]


def test_the_payments_time_comes_from_the_retry_of_an_unread_attempt(tmp_path):
    unread = notice(0, "e", status=403, paid_at=None, sent_at=None, event_type=None,
                    read_whole=False)
    page = Page(*saved(tmp_path, [unread, notice(60, "e", first_s=0, held_s=30)]))
    assert page.headings == ["Done 1m30s after the payment · e"]
    assert "and sent 30.0s later. Attempt 2 came 1m00s later." in page.worst


def test_repeats_of_acknowledged_events_are_neither_late_nor_lost(tmp_path):
    first = steady(60)
    again = [notice(HOUR + i, each["event_id"], "web-2", first_s=30 * i, status=[200, 403][i % 2])
             for i, each in enumerate(first)]
    page = Page(*saved(tmp_path, [*first, *again, notice(9, "late", held_s=40)]))
    assert page.headings[0] == "Done 40.1s after the payment · late"
    assert "ever acknowledged" not in page.verdict + page.worst


def test_many_lost_events_are_counted_and_leave_room_for_the_latest(tmp_path):
    files = saved(tmp_path, [*steady(950, step_s=1, status=403), notice(9, "late", held_s=600)])
    page = Page(*files)
    assert page.headings == [*(f"Never acknowledged · evt_0_{i}" for i in range(10)),
                             "Done 10m00s after the payment · late"]
    assert "950 events were never acknowledged" in page.verdict
    narrowed = Page("--until", at(HOUR), *files)
    assert "At least 900 events were never" in narrowed.verdict
    assert "50 more events had no acknowledged attempt in this report's period" in narrowed.worst


def test_a_failure_with_no_id_is_not_called_lost(tmp_path):
    page = Page(*saved(tmp_path, [notice(0, None, status=403)]))
    assert page.headings == ["Failed · (no event id)"] and "ever acknowledged" not in page.verdict


def test_one_zone_across_the_change_to_summer_time(tmp_path):
    """Berlin's clocks go forward at 01:00 UTC on 29 March, in the middle of the queueing."""
    files = saved(tmp_path, a_day(from_s=(14 * 24 + 5) * HOUR))
    zone = ["--zone", "Europe/Berlin"]
    page = Page(*zone, *files)
    when = "2026-03-29 01:00:00 UTC+01:00 to 05:00:00 UTC+02:00"
    assert "from 2026-03-28 15:00:00 UTC+01:00 to 2026-03-29 15:59:18 UTC+02:00" in page.verdict
    assert when in page.verdict and when in hooklag("diagnose", *zone, *files).stdout
    assert not re.search(r"UTC(?!\+0[12]:00)", page.verdict + page.worst)
    hours = re.findall(r"^hour (\S+)|^2026-03-29 (0[13]):00", hooklag(
        "report", "--by", "hour", *zone, *files).stdout, re.M)
    assert ["".join(each) for each in hours] == ["+01:00", "01", "+02:00", "03"]


def test_a_burst_is_dated_in_the_zone(tmp_path):
    files = saved(tmp_path, [notice(30 * i, f"e{i}", queued_ms=900 * (600 <= i < 620))
                             for i in range(1440)])
    assert "minutes from 2026-03-14 22:00 UTC+08:00." in Page("--zone", "+08:00", *files).verdict


@pytest.mark.parametrize("fields", [{}, {"status": 403}, {"queued_ms": 2000}, {"held_s": 600}])
def test_one_callback_is_singular(tmp_path, fields):
    page = Page(*saved(tmp_path, [notice(0, "e", **fields)]))
    assert page.verdict.startswith("1 callback from 2026-03-14 09:00:00 UTC")
    assert not re.search(r"\b1 (callbacks|events|attempts)|1 of 1 callback were|[{}]|on average",
                         page.verdict + page.worst)


@KINDS
@pytest.mark.parametrize("flags, evidence", [
    (["--since", "2026-04-01"], "No callback was recorded since 2026-04-01 00:00:00 UTC."),
    (["--until", "2026-01-01"], "No callback was recorded before 2026-01-01 00:00:00 UTC."),
    (["--provider", "stripe"], "No callback matches --provider stripe. Without the filter"),
    (["--path", "/<b>", "--since", at(0)], "No callback of that period matches --path /<b>."),
    (["--container", "shop"], "By provider: generic. By path: /pay.")])
def test_an_empty_selection_says_what_the_files_hold(tmp_path, kind, flags, evidence):
    path = save(tmp_path / f"a.{kind}", traced(0, 400, *steady(11)))
    page = Page(*flags, path)
    verdict = as_json("diagnose", *flags, path, status=1)
    assert verdict["verdict"] == "no_traffic" and "<b>." not in page.source
    for told in page.verdict, str(verdict["findings"]), hooklag("report", *flags, path).stderr:
        assert evidence in told and "callbacks from 2026-03-14 09:00:00 to 09:05:00 UTC" in told
        assert "port" not in told


def test_a_recording_with_no_callback_at_all_still_points_to_the_port(tmp_path):
    path = save(tmp_path / "a.jsonl", traced(0, 400))
    assert "Check --port" in Page("--since", at(10), path).verdict


def test_a_quiet_period_that_was_recorded_says_so(tmp_path):
    path = save(tmp_path / "a.db", traced(0, HOUR, *steady(3), record("clock", at=at(900))))
    assert "hooklag was recording during" in Page("--since", at(600), path).verdict


def test_a_warning_sets_its_command_as_code_and_no_senders_text(tmp_path):
    path = save(tmp_path / "a.jsonl", traced(
        0, HOUR, *steady(99), notice(9, "e", status=403, path="/`rm`", held_s=-0.001),
        state="unsynced"))
    page = Page(path)
    assert "<code>hooklag clock --ntp SERVER</code>" in page.source
    assert "403 on /`rm`." in page.verdict and "and sent at once." in text_of(page.event("e"))


def test_senders_text_stays_text(page):
    assert not re.search("<script|<img", page.source) and page.worst.count(HOSTILE) == 13
    assert f"403 on {HOSTILE} (" in page.verdict
