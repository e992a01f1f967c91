"""What the tests of `doctor`, of bad starts and of blind spots share."""
import json

from harness import HOOKLAG


def doctor(rig, *flags, status=0, prefix=()):
    """Runs `hooklag doctor --json`, checks its exit status, and returns its object."""
    done = rig.run(*prefix, HOOKLAG, "doctor", "--json", *flags, check=False)
    assert (done.returncode, done.stderr) == (status, ""), done
    report = json.loads(done.stdout)
    assert report["ok"] == (status == 0) == (not report["problems"])
    return report


def codes(findings):
    return [finding["code"] for finding in findings]


def servers(report):
    return {(each["name"], each["role"], each["place"]): each for each in report["processes"]}


def quality(report, stamp):
    return report["stamps"][stamp]["quality"]


def hiding(*folders):
    """A command prefix: what follows it finds these folders empty."""
    mounts = "".join(f"[ ! -d {each} ] || mount -t tmpfs none {each}; " for each in folders)
    return ("unshare", "--mount", "sh", "-ec", mounts + 'exec "$@"', "sh")


WITHOUT_BTF = hiding("/sys/kernel/btf")
WITHOUT_UPROBES = hiding("/sys/bus/event_source", "/sys/kernel/tracing", "/sys/kernel/debug")
