"""Processes that a test started, ended by pid."""
import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

# The name that scripts/vmtest gave this guest; None on a real machine.
GUEST = dict(word.partition("=")[::2]
             for word in Path("/proc/cmdline").read_text().split()).get("hooklag.guest")
IN_GUEST = GUEST is not None
TIMEOUT_S = 60 if IN_GUEST else 20


def wait_for(condition, what, timeout_s=TIMEOUT_S):
    """Returns the first true result of condition(), or fails the test."""
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, f"waited {timeout_s} s for {what}"
        time.sleep(0.05 if IN_GUEST else 0.01)
    return result


def state_of(pid):
    return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0]


def children_of(pid):
    lists = Path(f"/proc/{pid}/task").glob("*/children")
    return [int(child) for each in lists for child in each.read_text().split()]


def is_stopped(pid, spared=()):
    """Whether its threads and descendants have all stopped, so none can accept a connection."""
    with contextlib.suppress(OSError):
        return (all(state_of(thread.name) in "TZ" for thread in Path(f"/proc/{pid}/task").iterdir())
                and all(is_stopped(child, spared) for child in children_of(pid)
                        if child not in spared))


class Process:
    """The leader of a new process group. Its output goes to files, unless `popen` redirects it."""

    def __init__(self, argv, output_stem, **popen):
        self.argv = [str(word) for word in argv]
        self.stdout_path = Path(f"{output_stem}.stdout")
        self.stderr_path = Path(f"{output_stem}.stderr")
        with self.stdout_path.open("ab") as out, self.stderr_path.open("ab") as err:
            streams = {"stdin": subprocess.DEVNULL, "stdout": out, "stderr": err}
            self.popen = subprocess.Popen(self.argv, start_new_session=True, **streams | popen)
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return self.stdout_path.read_text(errors="replace")

    @property
    def stderr(self):
        return self.stderr_path.read_text(errors="replace")

    @property
    def status(self):
        """None while it runs, else its exit code or minus its signal."""
        # It is reaped only by close(), so that until then its pid cannot pass to a stranger.
        if self.popen.returncode is not None:
            return self.popen.returncode
        info = os.waitid(os.P_PID, self.pid, os.WEXITED | os.WNOHANG | os.WNOWAIT)
        return info and (info.si_status if info.si_code == os.CLD_EXITED else -info.si_status)

    def children(self):
        return children_of(self.pid)

    def wait_until(self, condition, what, timeout_s=TIMEOUT_S):
        """As wait_for(), but fails at once if the process ends first."""
        def check():
            status = self.status
            result = condition()
            assert result or status is None, f"exit {status} before {what}: {self.stderr}"
            return result
        return wait_for(check, what, timeout_s)

    def wait_listening(self, address):
        """Waits, without connecting, for a TCP port or a unix socket's path. Returns self."""
        def rows(*tables):
            return [line.split() for table in tables
                    for line in Path(f"/proc/{self.pid}/net/{table}").read_text().splitlines()]

        def listening():
            with contextlib.suppress(OSError):
                if isinstance(address, int):
                    return any(row[1].endswith(f":{address:04X}") and row[3] == "0A"
                               for row in rows("tcp", "tcp6"))
                return any(row[-1] == str(address) and row[3] == "00010000"
                           for row in rows("unix"))
        self.wait_until(listening, f"a listener on {address}")
        return self

    @contextlib.contextmanager
    def paused(self, spared=()):
        """Holds the process and its descendants in SIGSTOP, but for the pids in `spared`."""
        os.killpg(self.pid, signal.SIGSTOP)
        try:
            for pid in spared:
                os.kill(pid, signal.SIGCONT)
            wait_for(lambda: is_stopped(self.pid, spared), "SIGSTOP to take hold")
            yield
        finally:
            os.killpg(self.pid, signal.SIGCONT)

    def send_signal(self, number):
        os.kill(self.pid, number)

    def wait_exit(self, timeout_s=TIMEOUT_S):
        wait_for(lambda: self.status is not None, f"{self.argv[0]} to exit", timeout_s)
        return self.status

    def stop(self, number=signal.SIGTERM):
        self.send_signal(number)
        return self.wait_exit()

    def kill(self):
        """Kills the whole group at one stroke, so that none of it can act on another's death."""
        os.killpg(self.pid, signal.SIGKILL)
        self.wait_exit()

    def close(self):
        """Kills the whole group."""
        if self.popen.returncode is None:
            os.killpg(self.pid, signal.SIGKILL)
            self.popen.wait()
