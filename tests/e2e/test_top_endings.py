"""However `hooklag top` ends or is held up, the terminal is sound and no record is lost."""
import os
import signal
import termios
from pathlib import Path

import pytest

from databases import pay, stored
from harness import Connection, post, tmux, wait_for
from harness.process import state_of

long = pytest.mark.long


@pytest.fixture
def terminal(rig):
    rig.shop("--quiet")
    terminal = tmux.start(rig, columns=160)
    terminal.database = rig.dir / "top.db"
    return terminal.top("--port", 8080, "--db", terminal.database, "--id", "json:event_id")


def wait_gone(pids):
    def is_gone(pid):
        try:
            return state_of(pid) == "Z"
        except OSError:
            return True
    wait_for(lambda: all(map(is_gone, pids)), "hooklag's processes to end")


def flood(terminal, count=3000):
    """Sends more than the ring holds, and waits until every one is stored."""
    with Connection(8080) as sender:
        for serial in range(count):
            body = f'{{"event_id": "evt_{serial}", "pad": "{"x" * 4000}"}}'
            assert sender.post("/pay", body).status == 200
    wait_for(lambda: len(stored(terminal.database)) == count, f"{count} stored callbacks")


@pytest.mark.parametrize("ending", [
    "C-c", *(pytest.param(each, marks=long) for each in ("C-\\", signal.SIGTERM, signal.SIGHUP))])
def test_a_signal_ends_it_with_the_summary(terminal, ending):
    processes = tmux.descendants(terminal.shell)
    pay("evt_1")
    if isinstance(ending, str):
        terminal.press(ending)
    else:
        os.kill(terminal.display, ending)
    assert terminal.wait_status() == 0
    assert "Summary: 1 callback recorded" in terminal.history()
    assert stored(terminal.database) == ["evt_1"]
    wait_gone(processes)


def test_a_killed_collector_is_reported(terminal):
    processes = tmux.descendants(terminal.shell)
    os.kill(terminal.collector, signal.SIGKILL)
    assert terminal.wait_status() == 2
    assert f"the collector (pid {terminal.collector}) died of signal 9" in terminal.screen()
    wait_gone(processes)


@long
def test_a_killed_attacher_is_reported(terminal):
    [attacher] = [pid for pid in tmux.descendants(terminal.collector)
                  if Path(f"/proc/{pid}/comm").read_text() == "hooklag-attach\n"]
    os.kill(attacher, signal.SIGKILL)
    assert terminal.wait_status() == 2
    assert "Summary:" in terminal.history() and "the attacher (pid" in terminal.history()


@long
def test_a_crash_of_the_display_restores_the_terminal(terminal):
    processes = tmux.descendants(terminal.shell)
    os.kill(terminal.display, signal.SIGSEGV)
    assert terminal.wait_status() == 128 + signal.SIGSEGV
    wait_gone(processes)


@long
@pytest.mark.parametrize("victim", ["display", "terminal"])
def test_the_trace_ends_well_without_its_display(terminal, victim):
    processes = tmux.descendants(terminal.shell)
    pay("evt_1")
    os.kill(terminal.display if victim == "display" else terminal.pid, signal.SIGKILL)
    wait_gone(processes)
    assert stored(terminal.database) == ["evt_1"]


@long
def test_the_duration_ends_it(rig):
    rig.shop()
    terminal = tmux.start(rig).top("--port", 8080, "--duration", "2s")
    assert terminal.wait_status() == 0
    assert "Verdict: no_traffic" in terminal.history()


@long
def test_waiting_for_a_server(rig):
    terminal = tmux.start(rig)
    terminal.launch("--port", 8080, "--wait")
    terminal.wait("waiting for a server")
    terminal.press("C-c")
    assert terminal.wait_status() == 0
    terminal.launch("--port", 8080, "--wait")
    terminal.wait(r"waiting for a server(.*\n)+.*waiting for a server")
    rig.shop()
    terminal.wait(tmux.KEY_LINE)


def test_the_trace_goes_on_after_ctrl_z(terminal):
    terminal.press("C-z")
    assert terminal.wait_status() == 128 + signal.SIGTSTP
    flood(terminal)
    terminal.enter("fg")
    terminal.wait(r"^0 open \| 0 events lost(.*\n)+.*/pay +\S+/s +3000 ")
    terminal.press("Down", "Enter")
    terminal.wait("^Event evt_2999")
    terminal.press("q")
    assert terminal.wait_status() == 0


@long
def test_in_the_background_it_leaves_the_terminal_alone(terminal):
    terminal.press("C-z")
    terminal.wait_status()
    terminal.enter("bg")
    wait_for(lambda: state_of(terminal.display) != "T", "the display to go on")
    flood(terminal, 100)
    assert terminal.wait_status() == 0 and state_of(terminal.display) != "T"
    terminal.enter("fg")
    terminal.wait(r"/pay +\S+/s +100 ")
    terminal.press("C-z")
    terminal.wait_status()
    terminal.enter("kill %1; bg; wait %1")
    terminal.wait(r"^Verdict: \w+ - ")
    assert terminal.wait_status() == 0


@long
def test_a_stalled_terminal_loses_nothing_and_holds_up_no_ending(terminal):
    def is_blocked():
        return "tty" in Path(f"/proc/{terminal.display}/stack").read_text()

    assert terminal.modes()[0] & termios.IXON
    terminal.press("C-s")
    wait_for(is_blocked, "the display to wait for the terminal")
    flood(terminal)
    terminal.press("C-q")
    terminal.wait(r"^0 open \| 0 events lost(.*\n)+.*/pay +\S+/s +3000 ")
    terminal.press("C-s")
    wait_for(is_blocked, "the display to wait for the terminal")
    os.kill(terminal.display, signal.SIGTERM)
    wait_gone(tmux.descendants(terminal.display))
    terminal.press("C-q")
    assert terminal.wait_status() == 0
    assert "Summary: 3000 callbacks" in terminal.history()


@long
def test_a_stopped_top_keeps_its_probes_and_holds_up_no_program(rig):
    rig.shop()
    rig.nginx()
    terminal = tmux.start(rig).top("--port", 443, "--db", rig.dir / "top.db")
    terminal.press("C-z")
    terminal.wait_status()
    # Its start opens the probed libssl, which waits for that file's guard.
    rig.nginx(listen="444 ssl")
    assert post().status == 200
    wait_for(lambda: stored(rig.dir / "top.db"), "the record")
    terminal.enter("fg")
    terminal.wait(r"0 events lost(.*\n)+.* 200 .*/callback")


@long
def test_a_silent_collector_is_not_taken_for_a_quiet_port(terminal):
    os.kill(terminal.collector, signal.SIGSTOP)
    terminal.wait(r"\ANOT UPDATED for \d+s")
    os.kill(terminal.collector, signal.SIGCONT)
    terminal.wait(r"\Ahooklag top")


@long
def test_a_collector_that_does_not_end_can_be_left(terminal):
    def has_left():
        terminal.press("C-c")
        return "is left to end by itself" in terminal.history()

    processes = tmux.descendants(terminal.shell)
    os.kill(terminal.collector, signal.SIGSTOP)
    try:
        terminal.press("q")
        wait_for(has_left, "top to give up")
    finally:
        os.kill(terminal.collector, signal.SIGCONT)
    wait_gone(processes)
