"""`hooklag diagnose` on JSON Lines with only the public fields. The rules have unit tests."""
import json
import subprocess
from datetime import datetime, timedelta, timezone

import pytest
from recordings import HOOKLAG

START = datetime(2026, 3, 1, 9, tzinfo=timezone(timedelta(hours=8)))


def at(seconds):
    return (START + timedelta(seconds=seconds)).isoformat(timespec="microseconds")


def callbacks(count=60, host="web-1", start_s=0, lag_s=0.05, path="/pay", **slow_ms):
    ms = {"tls": 2, "proxy": 0.2, "handler": 8} | slow_ms
    total_ms = sum(ms.values())
    return [{"v": 1, "type": "callback", "host": host, "id": f"{host}-{second}", "path": path,
             "arrived_at": at(second), "first_byte_at": at(second + 0.002),
             "replied_at": at(second + total_ms / 1000), "sent_at": at(second - lag_s),
             "method": "POST", "status": 200, "outcome": "answered", "answered_by": "app",
             "provider": "generic", "event_id": f"{host}-{second}", "attempt": 1, "acked": True,
             "total_ms": total_ms, "ms": ms} for second in range(start_s, start_s + count)]


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture
def file(tmp_path):
    def write(records):
        path = tmp_path / f"{len(list(tmp_path.iterdir()))}.jsonl"
        path.write_text(lines(records))
        return path
    return write


def run(*arguments, text=""):
    return subprocess.run([HOOKLAG, "diagnose", *arguments], input=text, capture_output=True,
                          text=True, timeout=20)


def diagnose(*arguments, text=""):
    done = run("--json", *arguments, text=text)
    result = json.loads(done.stdout)
    assert result["verdict"] == result["findings"][0]["cause"]
    assert done.returncode == (result["verdict"] != "healthy")
    return result


def test_findings_have_the_public_fields_worst_first():
    records = callbacks() + callbacks(5, start_s=60, proxy=400) + callbacks(
        6, start_s=70, app_backlog=2000)
    first, second = diagnose("-", text=lines(records))["findings"]
    assert (first["cause"], first["host"], first["callbacks"]) == ("app_queue", "web-1", 6)
    assert (first["delay_ms"], second["cause"]) == (12000, "proxy_holding")
    assert "6 of 71" in first["evidence"] and "workers" in first["next"]


def test_three_kinds_of_nothing(file):
    summary = {"v": 1, "type": "summary", "host": "web-1", "callbacks": 0, "lost_events": 0}
    assert diagnose(file(callbacks()))["verdict"] == "healthy"
    assert diagnose(file([summary]))["verdict"] == "no_traffic"
    assert diagnose(file([summary | {"lost_events": 40}]))["verdict"] == "cannot_see"


def test_baseline(file):
    quick, slower, slow = (file(callbacks(handler=ms)) for ms in (8, 150, 700))
    assert diagnose(slower)["verdict"] == "healthy"
    assert diagnose("--baseline", quick, slower)["verdict"] == "handler_slow"
    assert diagnose("--baseline", slow, slow)["verdict"] == "healthy"
    thin = diagnose("--baseline", file(callbacks(3, handler=700)), slow)
    assert thin["verdict"] == "handler_slow" and "default limits" in thin["warnings"][0]


def test_since_and_until(file):
    path = file(callbacks(tls=900) + callbacks(start_s=60))
    assert diagnose("--until", at(60), path)["verdict"] == "tls_slow"
    assert diagnose("--since", "2026-03-01 09:01", "--zone", "+08:00", path)["verdict"] == "healthy"


def test_several_files_name_the_odd_clock(file):
    paths = [file(callbacks(host=host, lag_s=lag_s))
             for host, lag_s in (("web-1", 0.05), ("web-2", 3.05), ("web-3", 0.06))]
    [finding] = diagnose(*paths)["findings"]
    assert (finding["cause"], finding["host"]) == ("clock_drift", "web-2")
    assert finding["offset_ms"] == pytest.approx(3000, abs=20)
    assert diagnose("--max-offset", "4s", *paths)["verdict"] == "healthy"


def test_marks_are_folded_in(file):
    records = callbacks()
    marks = [{"v": 1, "type": "mark", "host": "web-1", "callback_id": record["id"],
              "name": "handled", "at": at(90)} for record in records]
    assert diagnose(file(records + marks))["verdict"] == "async_backlog"


def test_a_senders_text_stays_text(file):
    path = file(callbacks(path='/"\x1b[2J\n', handler=900))
    assert '/"\x1b[2J\n' in diagnose(path)["findings"][0]["evidence"]
    shown = run(path).stdout
    assert shown.startswith("Verdict: handler_slow") and "\x1b" not in shown


def test_bad_starts(file, tmp_path):
    good, missing = file(callbacks()), tmp_path / "missing"
    for arguments, words in [([], "no FILE"), ([missing], "missing"),
                             (["--baseline", missing, good], "missing"),
                             (["--since", "soon", good], "not a time")]:
        done = run(*arguments)
        assert (done.returncode, done.stdout) == (2, "") and words in done.stderr, done


@pytest.mark.parametrize("outcome, cause", [("tls_failed", "tls_failing"),
                                            ("firewall_drop", "firewall_drop")])
def test_scanners_are_a_warning_but_hide_no_provider(file, outcome, cause):
    def failures(addresses, start_s=0):
        return [{"v": 1, "type": "connection", "host": "web-1", "at": at(start_s + n), "count": 1,
                 "peer": f"198.51.100.{address}:{4000 + n}", "outcome": outcome}
                for n, address in enumerate(addresses)]
    scanned = callbacks() + failures(range(40))
    result = diagnose(file(scanned))
    assert result["verdict"] == "healthy" and "scanners" in result["warnings"][0]
    assert diagnose(file(scanned + failures([200] * 5)))["verdict"] == cause
    assert diagnose(file(callbacks() + failures(range(40), start_s=60)))["verdict"] == cause


def connection(second, address, **fields):
    return {"v": 1, "type": "connection", "host": "web-1", "at": at(second), "count": 1,
            "peer": f"{address}:4000", "outcome": "tls_failed"} | fields


def visitors(count):
    """Their addresses are several times as many as a diagnosis has room for."""
    return [{"v": 1, "type": "callback", "host": "web-1", "id": f"page-{n}", "path": "/page",
             "arrived_at": at(n / 1000), "peer": f"10.0.{n // 256}.{n % 256}:4000",
             "method": "GET", "status": 200, "outcome": "answered"} for n in range(count)]


def test_visitors_hide_no_provider_and_are_taken_for_none(file):
    shop = visitors(60_000) + [each | {"peer": "198.51.100.7:4000"} for each in callbacks()]
    assert diagnose(file(shop + [connection(60 + n, "198.51.100.7") for n in range(10)]))[
        "verdict"] == "tls_failing"
    # Once the callbacks have ended, 2,000 browsers each drop a connection or two.
    dropped = [connection(61 + n / 1000, f"10.0.{n // 256}.{n % 256}", count=1 + n % 2)
               for n in range(0, 20_000, 10)]
    assert diagnose(file(shop + dropped))["verdict"] == "healthy"


def test_dropped_pages_weaken_a_verdict_only_where_they_are_judged(file):
    def confidence(*flags, **fields):
        return diagnose(*flags, file(callbacks() + [
            {"v": 1, "type": "loss", "host": "web-1", "at": at(30), "where": "stdout",
             "events": 5000} | fields,
            {"v": 1, "type": "summary", "host": "web-1", "at": at(60), "lost_events": 5000}]))[
                "confidence"]
    assert confidence(other_requests=5000) == "high"
    assert confidence(other_requests=4990) == "medium"
    assert confidence() == confidence(other_requests=5001) == "low"
    assert confidence("--all-requests", other_requests=5000) == "low"
    assert confidence("--path", "/pay", other_requests=5000) == "low"


def test_a_clock_that_turns_fast_is_told_from_a_provider_that_turns_late(file):
    def host(name, later_lag_s):
        return file(callbacks(host=name) + callbacks(host=name, start_s=60, lag_s=later_lag_s))
    [finding] = diagnose(host("a", 0.05), host("b", 10.05), host("c", 0.05))["findings"]
    assert (finding["cause"], finding["host"], finding["offset_ms"]) == ("clock_drift", "b", 10000)
    everywhere = diagnose(host("a", 10.05), host("b", 10.05), file(callbacks(host="c")))
    assert [each["cause"] for each in everywhere["findings"]] == ["provider_late"]


def test_a_good_clock_is_not_blamed_for_its_only_peer(file):
    good = file(callbacks(host="a"))
    turned_slow = callbacks(45, "b") + callbacks(15, "b", start_s=45, lag_s=-10)
    [finding] = diagnose(good, file(turned_slow))["findings"]
    assert (finding["cause"], finding["host"]) == ("clock_drift", "b")
    one_misdated = callbacks(30, "b") + callbacks(1, "b", start_s=30, lag_s=-600)
    assert diagnose(good, file(one_misdated))["verdict"] == "healthy"
