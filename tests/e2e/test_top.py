"""`hooklag top` in a real terminal: what it shows, and what its keys do."""
import json
import re
import time
from pathlib import Path

import pytest

from databases import stored
from harness import Connection, hangs, post, request, tmux
from harness.empty_root import EmptyRoot
from timeservers import Scripted, reply

PEER = r"PostgreSQL.* at 127\.0\.0\.1:5432"
NOBODY = ["65534"] * 4
COLOUR = re.compile(r"\x1b\[(\d+;)*(3[0-8]|9[0-7])[;m]")


def pay(path="/webhooks/pay", orders="", event_id="evt_1"):
    body = json.dumps({"id": event_id, "object": "event"})
    return post(f"{path}?{orders}", body, {"Stripe-Signature": f"t={int(time.time())},v1=5e"},
                port=8080).status


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {name: value.split() for name, _, value in (line.partition(":") for line in lines)}


def assert_confined(terminal):
    for pid in terminal.display, terminal.collector:
        status = status_of(pid)
        assert status["Uid"] == status["Gid"] == NOBODY
        assert status["Seccomp"] == ["2"] and status["NoNewPrivs"] == ["1"]
        assert {int(status[name][0], 16) for name in ("CapEff", "CapPrm", "CapBnd")} == {0}
    device = Path(terminal.show("pane_tty"))
    for pid in tmux.descendants(terminal.display):
        assert device not in [link.readlink() for link in Path(f"/proc/{pid}/fd").iterdir()]
    # The frames hold senders' text. They are the display's only shared memory.
    [frames] = re.findall(r" (\d+) +/dev/zero", Path(f"/proc/{terminal.display}/maps").read_text())
    assert [pid for pid in tmux.descendants(terminal.display)
            if f" {frames} " in Path(f"/proc/{pid}/maps").read_text()] == [terminal.collector]


def test_a_hang_shows_with_its_peer_and_is_followed_to_its_end(rig):
    with hangs.shop(rig) as lock:
        terminal = tmux.start(rig).top("--port", 443, "--db", rig.dir / "top.db")
        assert_confined(terminal)
        assert lock.pay() == 200
        lock.hang(5)
        # The screen's own ages are used, so that a busy machine's slow capture does not count.
        age_s = terminal.wait(rf"^ +([\d.]+)(m?)s +handler .*waiting for {PEER}")
        assert age_s[2] or float(age_s[1]) <= 3
        terminal.wait(r"^Verdict: handler_downstream")
        terminal.wait(r"^5 open, 5 over 2s \| 0 events lost \| clock \w+")
        terminal.wait(r"^ stripe +/webhooks/stripe +[\d.]+/s +0 +5 .* \u2588{15}")
        terminal.wait(rf"^ {PEER} +5 +1 ")

        terminal.press("Down", "Down", "Enter")
        event = terminal.wait(r"^Event (evt_hang\d+) from stripe")[1]
        terminal.wait(r"POST /webhooks/stripe: STILL OPEN after")
        terminal.wait(r"^  handler +[\d.]+s +#{50}")
        assert lock.release() == [200] * 5
        terminal.wait(rf"^Event {event} (.*\n)+.*acknowledged with 200")
        terminal.press("Escape")
        terminal.wait(rf"^>.* 200 .* handler .*{event}$")

        terminal.press("q")
        assert terminal.wait_status() == 0
    assert re.search(r"hooklag: tracing port 443(.*\n)+Summary: 6 callbacks(.*\n)+"
                     r"Verdict: handler_downstream", terminal.history())
    assert len(stored(rig.dir / "top.db")) == 6


def test_what_it_cannot_do_is_refused(rig):
    piped = rig.hooklag("top", "--port", 8080)
    assert piped.returncode == 2 and "top needs a terminal" in piped.stderr
    for flag in "--json", "--quiet":
        done = rig.hooklag("top", "--port", 8080, flag)
        assert done.returncode == 2 and f"use hooklag trace {flag}" in done.stderr

    terminal = tmux.start(rig, columns=200)
    for env, words in (("TERM=no-such", "does not know the terminal 'no-such'"),
                       ("TERM=dumb", "cannot move its cursor"), ("TERM=", "TERM is not set"),
                       ("", "nothing listens on port 8080")):
        terminal.launch("--port", 8080, env=env)
        terminal.wait(f"^hooklag: .*{words}")
        assert terminal.wait_status() == 2


def test_it_has_the_flags_of_trace(rig):
    def flags(command):
        return set(re.findall(r"^  (--\S+)", rig.hooklag(command, "--help").stdout, re.MULTILINE))
    assert flags("trace") - flags("top") == {"--json", "--quiet"}


@pytest.fixture
def ntp(rig):
    with Scripted(lambda asked: [reply(asked, time.time() + 12)]) as server:
        yield server.address


@pytest.mark.long
def test_a_config_file_with_metrics_a_time_server_and_slow(rig, ntp):
    rig.shop()
    config = rig.write("top.conf", f"port = 8080\njson = yes\nquiet = yes\nntp = {ntp}\n"
                                   "metrics = 127.0.0.1:9464\nuser = daemon\n")
    terminal = tmux.start(rig).top("--config", config, "--slow", "300ms")
    assert status_of(terminal.display)["Uid"] == status_of(terminal.collector)["Uid"] == ["1"] * 4
    terminal.wait(r"RECENT +none failed or took 300ms")
    pay(event_id="evt_quick")
    pay(orders="sleep=400", event_id="evt_slow")
    pay(orders="status=500", event_id="evt_failed")
    terminal.wait(r"^ \S+ +500 .*evt_failed.*\n \S+ +200 .*evt_slow")
    terminal.wait(r"/webhooks/pay +\S+/s +1 +0 ")
    terminal.wait(r"clock drifted, 12\.0s slow")
    assert "evt_quick" not in terminal.screen()
    with Connection(9464) as scraper:
        scraper.send(request("/metrics", "", method="GET"))
        assert b"hooklag_open_callbacks" in scraper.response().body
    terminal.press("q")
    assert terminal.wait_status() == 0
    assert "Summary: 3 callbacks" in terminal.history()


@pytest.mark.long
def test_a_resize_is_followed(rig):
    shop = rig.shop()
    terminal = tmux.start(rig).top("--pid", shop.pid, env="LINES=24 COLUMNS=80")
    pay()
    terminal.wait(f"^hooklag top: pid {shop.pid} on ")
    for columns, rows in (132, 43), (40, 10), (300, 80), (2, 2), (80, 24):
        terminal.resize(columns, rows)
        if columns > 2:
            width = min(columns, 240)
            terminal.wait(rf"\A.{{{width - 8}}}\d\d:\d\d:\d\d\n(.*\n){{{rows - 2}}}q quit")
            terminal.wait(r"^Verdict: healthy(.*\n)+.*/pay .*/s")
    terminal.press("q")
    assert terminal.wait_status() == 0


@pytest.mark.long
@pytest.mark.parametrize("env, is_coloured, is_unicode", [
    ("", True, True), ("NO_COLOR=1", False, True), ("TERM=vt100", False, True),
    ("LC_ALL=C", True, False), ("LANG=xx_XX.UTF-8 TERM=xterm", True, False)])
def test_colours_locales_and_a_senders_text(rig, env, is_coloured, is_unicode):
    rig.shop()
    terminal = tmux.start(rig, columns=120).top("--port", 8080, env=env)
    title = terminal.show("pane_title")
    pay(orders="sleep=100", event_id="\x1b]2;owned\a\u202e\u652f\u4ed8")
    shown = r"\x1b]2;owned\x07\u202e" + ("\u652f\u4ed8" if is_unicode else r"\u652f\u4ed8")
    terminal.wait(re.escape(shown))
    bar = "\u2588" if is_coloured and is_unicode else "#"
    terminal.wait(rf"{bar}{{20}}.*\n.* queue  {bar} app")
    assert bool(COLOUR.search(terminal.screen("-e"))) == is_coloured
    assert is_unicode or terminal.screen().isascii()
    terminal.press("Down", "Enter")
    terminal.wait(f"^Event {re.escape(shown)} from stripe")
    assert terminal.show("pane_title") == title
    terminal.press("q")
    assert terminal.wait_status() == 0


@pytest.mark.long
def test_warnings_are_shown_in_their_place_and_printed_at_the_end(rig):
    shop = rig.shop()
    terminal = tmux.start(rig, columns=120).top("--port", 8080)
    with Connection(8080) as stranger:
        stranger.send(b"\0\1 this is not HTTP, and never will be\r\n\r\n" * 4)
        terminal.wait(r"^\d\d:\d\d:\d\d cannot see .*not HTTP.*\nq quit")
    shop.close()
    terminal.wait(r"^\d\d:\d\d:\d\d the traced server has gone.*\nq quit")
    assert terminal.screen().startswith("hooklag top: port 8080")
    terminal.press("m")
    terminal.wait(r"nothing listens(.*\n)+.*not HTTP(.*\n)+.*tracing port 8080")
    terminal.press("q")
    assert terminal.wait_status() == 0
    assert re.search(r"hooklag: cannot see (.*\n)+hooklag: the traced server(.*\n)+Summary:",
                     terminal.history())
    assert terminal.history().count("hooklag: tracing") == 1


@pytest.mark.long
def test_many_paths_take_no_more_memory(rig):
    def send(first, count):
        with Connection(8080) as sender:
            for serial in range(first, first + count):
                assert sender.post(f"/orders/{serial}/{'x' * 300}").status == 200

    def sizes_kb():
        return [int(status_of(pid)["VmRSS"][0]) for pid in (terminal.display, terminal.collector)]

    rig.shop("--quiet")
    terminal = tmux.start(rig, columns=160).top("--port", 8080, "--all-requests")
    send(0, 5000)
    terminal.press("p")
    terminal.wait("45 more paths")
    terminal.press("End")
    terminal.wait(r"\(other paths\) +\S+ +4936 ")
    before = sizes_kb()
    send(5000, 15000)
    terminal.wait(r"\(other paths\) +\S+ +19936 ")
    assert all(after - each < 4096 for each, after in zip(before, sizes_kb())), (before, sizes_kb())


@pytest.mark.long
def test_the_static_program_needs_only_a_terminfo_entry(rig):
    rig.shop()
    root = EmptyRoot(rig)
    program = root.command(["/proc", "/sys"], {"TERM": "xterm", "LANG": "C.UTF-8"})
    terminal = tmux.start(rig)
    terminal.launch("--port", 8080, program=program)
    assert terminal.wait("does not know the terminal 'xterm'") and terminal.wait_status() == 2
    root.add("/usr/share/terminfo/x/xterm", Path("/lib/terminfo/x/xterm"))
    terminal.top("--port", 8080, program=program)
    pay(orders="sleep=100")
    terminal.wait(r"/webhooks/pay .*#{10}")
    terminal.press("q")
    assert terminal.wait_status() == 0


@pytest.mark.long
def test_a_hang_that_began_before_it(rig):
    with hangs.shop(rig) as lock:
        lock.hang(5)
        terminal = tmux.start(rig, columns=200).top("--port", 443)
        terminal.wait(rf"^0 open, and 5 from before top .*\nVerdict: overdue .*{PEER}")
