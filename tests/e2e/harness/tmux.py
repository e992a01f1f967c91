"""A real terminal with a shell in it: tmux, on a socket of the test's own.

    terminal = tmux.start(rig)
    terminal.top("--port", 443)                 # types the command, and waits for its screen
    terminal.press("Down", "Enter")
    terminal.wait("STILL OPEN")                 # a regular expression; returns its match
    terminal.press("q")
    assert terminal.wait_status() == 0          # also checks that the terminal is as it was
"""
import contextlib
import os
import re
import shlex
import signal
import termios

from .files import HOOKLAG
from .process import TIMEOUT_S, Process, children_of, wait_for

CONFIG = "set -g status off\nset -g escape-time 0\nset -g history-limit 5000\n"
PROMPT = "status $? > "
KEY_LINE = "q quit"


def descendants(pid):
    with contextlib.suppress(OSError):
        return [each for child in children_of(pid) for each in (child, *descendants(child))]
    return []


class Terminal(Process):
    """The tmux server, with one pane."""

    def tmux(self, *arguments):
        return self.rig.run("tmux", "-u", "-S", self.socket, *arguments).stdout

    def show(self, name):
        """The value of one of tmux's formats."""
        return self.tmux("display-message", "-p", f"#{{{name}}}").strip()

    def screen(self, *flags):
        return self.tmux("capture-pane", "-p", *flags)

    def history(self):
        """All that is in the ordinary screen or has scrolled out of it, with long lines whole."""
        return self.screen("-J", "-S", "-")

    def press(self, *keys):
        self.tmux("send-keys", *keys)

    def enter(self, line):
        self.press("-l", line + "\n")

    def resize(self, columns, rows):
        self.tmux("resize-window", "-x", columns, "-y", rows)

    def wait(self, pattern, timeout_s=TIMEOUT_S):
        try:
            return wait_for(lambda: re.search(pattern, self.screen(), re.MULTILINE), pattern,
                            timeout_s)
        except AssertionError as error:
            raise AssertionError(f"{error}\n{self.screen()}") from None

    def wait_prompt(self):
        """Returns the exit status of the last command."""
        return int(self.wait(r"status (\d+) >\s*\Z")[1])

    def launch(self, *flags, env="", program=(HOOKLAG,)):
        """`env` is "NAME=VALUE ...", as typed before a command."""
        words = shlex.join(str(word) for word in (*program, "top", *flags))
        self.enter(f"{env} {words}")

    def top(self, *flags, **named):
        self.launch(*flags, **named)
        self.wait(KEY_LINE)
        self.display = children_of(self.shell)[-1]
        [self.collector] = children_of(self.display)
        return self

    def modes(self):
        with open(os.open(self.show("pane_tty"), os.O_RDONLY | os.O_NOCTTY)) as device:
            return termios.tcgetattr(device)

    def wait_status(self):
        """Waits for the prompt, checks that the terminal is sound, and returns the exit status."""
        status = self.wait_prompt()
        flags = self.show("alternate_on},#{cursor_flag},#{keypad_cursor_flag")
        assert flags == "0,1,0", self.screen()
        assert self.modes() == self.first_modes
        return status

    def close(self):
        """A pane's processes are in sessions of their own, which a kill of the group would miss."""
        if self.status is None:
            for pid in descendants(self.pid):
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
        super().close()


def start(rig, columns=80, rows=24):
    """The shell is dash, since bash would mend the terminal's modes and so hide a fault."""
    socket = rig.dir / f"tmux{len(rig.processes)}"
    terminal = rig.spawn("tmux", "-u", "-S", socket, "-f", rig.write("tmux.conf", CONFIG), "-D",
                         kind=Terminal)
    terminal.rig, terminal.socket = rig, socket
    terminal.wait_listening(socket)
    terminal.tmux("new-session", "-d", "-x", columns, "-y", rows, "-c", rig.dir, "env", "-i",
                  "PATH=/usr/bin:/usr/sbin", "TERM=tmux-256color", "LANG=C.UTF-8", f"PS1={PROMPT}",
                  "/bin/dash", "-i")
    terminal.wait_prompt()
    terminal.shell = int(terminal.show("pane_pid"))
    terminal.first_modes = terminal.modes()
    return terminal
