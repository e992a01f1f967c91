"""What the app waited for, in `report` and `show`."""
import html

import pytest

from recordings import as_json, callback, hooklag, save

POSTGRES = "PostgreSQL (postgres) at 10.0.0.7:5432"
NASTY = "/<script>\x1b[2J"


def query(seconds, event_id, ms, evidence="inferred"):
    return callback(seconds, event_id, ms + 5, downstream_peer="10.0.0.7:5432", downstream_ms=ms,
                    downstream_calls=2, downstream_evidence=evidence, downstream_result="answered",
                    downstream_service="postgresql", downstream_process="postgres")


@pytest.fixture(params=["a.db", "a.jsonl"])
def recording(request, tmp_path):
    return save(tmp_path / request.param, [
        query(0, "a", 600), query(1, "b", 800), query(2, "c", 100, "certain"), callback(3, "d"),
        callback(4, "e", 900, held_ms=890, held_by=NASTY),
        callback(5, "f", 700, paused_ms=690, paused_by="runtime"),
        callback(6, "g", 500, throttled_ms=450),
        callback(7, "h", 400, child_ms=390, child_process="convert")])


def waits(path):
    [group] = as_json("report", path)["groups"]
    return [(row["kind"], row["name"], row["evidence"], row["ms"]["count"], row["ms"]["max"])
            for row in group["waits"]]


def test_report_has_a_row_for_each_wait_with_the_longest_first(recording):
    assert waits(recording) == [
        ("downstream", POSTGRES, "inferred", 2, 800), ("held", NASTY, None, 1, 890),
        ("paused", "its runtime", None, 1, 690), ("throttled", "its CPU quota", None, 1, 450),
        ("child", "convert", None, 1, 390), ("downstream", POSTGRES, "certain", 1, 100)]
    text = hooklag("report", recording).stdout
    assert f"800ms  {POSTGRES} (inferred)\n" in text and f"100ms  {POSTGRES}\n" in text
    assert "\x1b" not in text


def test_the_page_has_them_as_text(recording, tmp_path):
    assert hooklag("report", "--html", tmp_path / "out.html", recording).returncode == 0
    page = (tmp_path / "out.html").read_text()
    assert f"{POSTGRES} <small>inferred from timing" in page
    assert "waited 390ms for the child process convert" in page
    assert "<script" not in page and "/<script>" in html.unescape(page)


@pytest.mark.parametrize("event_id, line", [
    ("a", f"waited 600ms for {POSTGRES} in 2 calls (inferred)"),
    ("c", f"waited 100ms for {POSTGRES} in 2 calls"),
    ("e", "queued 890ms in the app, behind /<script>\\x1b[2J"),
    ("f", "paused 690ms by its runtime"), ("g", "throttled 450ms by its CPU quota")])
def test_show_says_it_for_one_attempt(recording, event_id, line):
    assert f"\n  {line}\n" in hooklag("show", event_id, recording).stdout


def test_an_older_record_has_a_peer_and_a_split(tmp_path):
    old = {**callback(0, "a", 600, downstream_peer="10.0.0.7:5432"),
           "handler_ms": {"cpu": 10, "runqueue": 0, "downstream": 590, "blocked": 0}}
    assert waits(save(tmp_path / "a.jsonl", [old])) == [
        ("downstream", "10.0.0.7:5432", "certain", 1, 590)]


def test_names_past_the_limit_are_summed_up(tmp_path):
    rows = waits(save(tmp_path / "a.jsonl", [
        callback(i, f"e{i}", 300, held_ms=290, held_by=f"/{i}") for i in range(100)]))
    assert (len(rows), rows[0]) == (25, ("held", "(other)", None, 76, 290))
