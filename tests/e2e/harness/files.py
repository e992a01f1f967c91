"""Files that the tests of one pytest worker share."""
import fcntl
import os
import shutil
import subprocess
import sysconfig
import tempfile
from pathlib import Path

from .process import IN_GUEST

ROOT = Path(__file__).resolve().parents[3]
RECEIVERS = ROOT / "tests/receivers"
HOOKLAG = ROOT / os.environ.get("HOOKLAG_BINARY", "build/hooklag")
# Names localhost, 127.0.0.1 and ::1, and is its own authority.
CERT = ROOT / "build/receivers/cert.pem"
KEY = ROOT / "build/receivers/key.pem"
LIBSSL = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "libssl.so.3")


def make(target):
    """Brings one file under build/ up to date. For a guest, scripts/vmtest has done so."""
    if not IN_GUEST:
        with (ROOT / "Makefile").open() as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            subprocess.run(["make", "-s", "-C", ROOT, target.relative_to(ROOT)], check=True,
                           env=os.environ | {"MAKEFLAGS": ""})
    return target


class Files:
    def __enter__(self):
        # Not pytest's tmp_path: that is closed to other users, and too long for a unix socket.
        self.dir = Path(tempfile.mkdtemp(prefix="hooklag-test-"))
        self.dir.chmod(0o755)
        self.cert, self.key = make(CERT), KEY
        self.libssl = self.private(LIBSSL)
        return self

    def __exit__(self, *_):
        shutil.rmtree(self.dir)

    def private(self, path):
        """A copy of a binary or library, under the same name, that no other process maps."""
        copy = self.dir / Path(path).name
        if not copy.exists():
            shutil.copy(path, copy)
        return copy

    def receiver(self, name):
        """A private copy of a program that mk/receivers.mk builds from tests/receivers/."""
        copy = self.dir / name
        return copy if copy.exists() else self.private(make(ROOT / "build/receivers" / name))

    def classes(self, *names):
        """The folder of compiled Java classes, with those of each tests/receivers/NAME.java."""
        for name in names:
            make(ROOT / "build/receivers" / f"{name}.class")
        return ROOT / "build/receivers"
