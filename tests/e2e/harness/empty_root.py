"""The static program, in a root that holds nothing else until a test puts it there."""
import functools
import shutil
from pathlib import Path

from .files import ROOT, make
from .tracer import Tracer


@functools.cache
def static_program():
    return make(ROOT / "build/static/hooklag")


class EmptyRoot:
    def __init__(self, rig):
        self.rig = rig
        self.dir = rig.dir / "root"
        self.dir.mkdir(0o755)
        shutil.copy(static_program(), self.dir)

    def add(self, path, content):
        """`content` is text, or a file to copy. Returns the path, as it is inside the root."""
        target = self.dir / path.lstrip("/")
        target.parent.mkdir(parents=True, exist_ok=True)
        target.write_bytes(content.read_bytes() if isinstance(content, Path) else content.encode())
        return path

    def command(self, mounts=(), env=None):
        """`mounts` are folders of this machine to show inside. The environment is only `env`."""
        script = ""
        for folder in mounts:
            Path(f"{self.dir}{folder}").mkdir(parents=True, exist_ok=True)
            script += f"mount --rbind {folder} {self.dir}{folder} && "
        mounting = ["unshare", "--mount", "sh", "-c", f'{script}exec "$@"', "sh"] * bool(mounts)
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        return [*mounting, "env", "-i", *variables, "/usr/sbin/chroot", self.dir, "/hooklag"]

    def run(self, *arguments, mounts=(), env=None, prefix=(), **named):
        """Runs hooklag to its end, whatever its exit status."""
        return self.rig.run(*prefix, *self.command(mounts, env), *arguments, check=False, **named)

    def trace(self, *flags):
        return self.rig.spawn(*self.command(["/proc", "/sys"]), "trace", "--json", *flags,
                              kind=Tracer).wait_tracing()
