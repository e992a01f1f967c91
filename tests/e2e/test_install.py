"""The .deb and `make install` each give a hooklag that traces from outside the checkout."""
import os
import re
import shutil

import pytest

from harness import DELAY_MS, ROOT, Tracer, assert_delay, post

MAKE_ENV = os.environ | {"MAKEFLAGS": ""}
COMMANDS = "trace top doctor clock report show diagnose reconcile probe rules export purge".split()


def make(rig, folder, *arguments):
    rig.run("make", "-s", "-C", folder, *arguments, env=MAKE_ENV, timeout=900)


def copy_as_cloned(rig):
    """Copies the files that git tracks, with their times; without git, all but build/."""
    names = rig.run("git", "-c", "safe.directory=*", "ls-files", "-z", cwd=ROOT, check=False).stdout
    clone = rig.dir / "clone"
    clone.mkdir()
    if names:
        rig.run("xargs", "-0", "cp", "-a", "--parents", "-t", clone, input=names, cwd=ROOT)
    else:
        rig.run("cp", "-a", *(each for each in ROOT.iterdir() if each.name != "build"), clone)
    return clone


def assert_traces(rig, *argv, **popen):
    rig.shop()
    rig.nginx()
    tracer = rig.spawn(*argv, "--json", kind=Tracer, env={"LD_LIBRARY_PATH": ""}, **popen)
    tracer.wait_tracing()
    post(f"/pay?sleep={DELAY_MS}")
    assert_delay(tracer.finish(1)[0], "handler")


def install_and_trace(rig, clone):
    prefix = rig.dir / "opt"
    make(rig, clone, "-j2", "install", f"PREFIX={prefix}")
    config = prefix / "etc/hooklag/hooklag.conf"
    config.write_text("port = 443\n")
    make(rig, clone, "install", f"PREFIX={prefix}")
    assert config.read_text() == "port = 443\n"
    make(rig, clone, "install", f"DESTDIR={rig.dir}/stage")
    assert (rig.dir / "stage/usr/local/bin/hooklag").exists()
    make(rig, clone, "uninstall", f"DESTDIR={rig.dir}/stage")
    assert {each.name for each in (rig.dir / "stage").rglob("*") if each.is_file()} == {
        "hooklag.conf", "export.conf"}
    shutil.rmtree(clone)

    units = list(prefix.glob("lib/systemd/system/*.service"))
    verified = rig.run("systemd-analyze", "verify", "--man=no", *units)
    assert len(units) == 2 and "hooklag" not in verified.stderr
    assert_traces(rig, prefix / "bin/hooklag", "trace", "--config", config)


def copy_from_build(clone, *names):
    """Copies those that exist: llhttp's folders do not, where the system has the library."""
    for each in (ROOT / "build").iterdir():
        if each.name in names:
            shutil.copytree(each, clone / "build" / each.name)


@pytest.mark.long
def test_make_install(rig):
    """From the tracked files and this build's objects. The next test compiles them too."""
    clone = copy_as_cloned(rig)
    copy_from_build(clone, "bpf", "include", "llhttp", "llhttp-objects", "user")
    install_and_trace(rig, clone)


@pytest.mark.long
def test_make_install_from_a_fresh_clone(rig):
    """Only scripts/setup is given the machine's network. The rig has none."""
    clone = copy_as_cloned(rig)
    rig.run("nsenter", f"--net=/proc/{os.getpid()}/fd/{rig.home}", clone / "scripts/setup",
            timeout=900)
    make(rig, clone, "-j2", "static")
    assert "hooklag" in rig.run(clone / "build/static/hooklag", "--version").stdout
    install_and_trace(rig, clone)


def test_make_needs_no_network_after_setup_and_clean(rig):
    """The rig has no network. To be quick, this compiles only llhttp and one file that uses it."""
    clone = copy_as_cloned(rig)
    copy_from_build(clone, "llhttp", "include")
    (clone / "build/debian").symlink_to(ROOT / "build/debian")
    make(rig, clone, "clean")
    assert not (clone / "build/include").exists()
    assert rig.run(clone / "scripts/setup").stderr == ""
    plan = rig.run("make", "-n", "-C", clone, "install", env=MAKE_ENV).stdout
    assert "-o build/hooklag" in plan
    assert not re.search(r"^\s*(curl|wget|git) |apt-get|scripts/", plan, re.M)
    copy_from_build(clone, "bpf")
    make(rig, clone, "CFLAGS=-O0", "build/user/protocol/http1.o",
         *re.findall(r"-o (build/llhttp-objects/\S+)", plan))


@pytest.mark.parametrize("setting, message", [
    ("LLHTTP_SOURCE=/nowhere", "llhttp's sources are not in /nowhere.*scripts/setup"),
    ("PKG_CONFIG=env PKG_CONFIG_LIBDIR=/nowhere pkg-config", "cannot find: libbpf .*libutf8proc"),
    ("CC=clang --target=riscv64-linux-gnu", "compiles for 'riscv64'"),
])
def test_make_says_what_is_missing(rig, setting, message):
    done = rig.run("make", "-s", "-C", ROOT, f"BUILD={rig.dir}/build", setting, env=MAKE_ENV,
                   check=False)
    assert done.returncode == 2 and re.search(message, done.stderr)
    assert not (rig.dir / "build").exists()


def test_a_users_flags_reach_the_compiler_and_no_warning_stops_it(rig):
    plan = rig.run("make", "-n", "-C", ROOT, f"BUILD={rig.dir}/build", "CFLAGS=-O3",
                   "CPPFLAGS=-DMINE", "LDFLAGS=-L/mine", "LDLIBS=-lmine",
                   env={"PATH": os.environ["PATH"]}).stdout
    assert re.search(r"-DMINE .*-Wall .*-O3 .* user/cli/main\.c", plan) and "-Werror" not in plan
    assert re.search(r"-O3 -L/mine -o \S+/hooklag .*-lbpf .*-lmine", plan)


def complete(rig, root, *words):
    script = '. "$0"; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); ' \
        '_hooklag "$1" "${@: -1}" "${@: -2:1}"; echo "${COMPREPLY[@]}"'
    return rig.run("bash", "-c", script, root / "usr/share/bash-completion/completions/hooklag",
                   root / "usr/bin/hooklag", *words).stdout.split()


def test_deb(rig):
    make(rig, ROOT, "-o", "build/hooklag", "deb", f"DEB_STAGE={rig.dir}/stage",
         f"DEB_OUTPUT={rig.dir}")
    [package] = rig.dir.glob("hooklag_*.deb")
    root = rig.dir / "root"
    (root / "var/lib/dpkg").mkdir(parents=True)
    shutil.copy("/var/lib/dpkg/status", root / "var/lib/dpkg")  # so that Depends is checked
    rig.run("dpkg", f"--root={root}", f"--log={rig.dir}/dpkg.log", "--force-script-chrootless",
            "--no-triggers", "--install", package)
    program = root / "usr/bin/hooklag"
    version, depends = (rig.run("dpkg-deb", "-f", package, name).stdout
                        for name in ("Version", "Depends"))
    assert rig.run(program, "--version").stdout == f"hooklag {version}" and "libbpf" in depends
    notice = root / "usr/share/doc/hooklag/LICENSE.llhttp"
    assert "libllhttp" in depends or "Fedor Indutny" in notice.read_text()

    page = rig.run("man", "--warnings", "-l", root / "usr/share/man/man1/hooklag.1.gz")
    assert page.stderr == "" and "@" not in page.stdout and "--max-offset DURATION" in page.stdout
    assert all(re.search(f"^   hooklag {name} ", page.stdout, re.M) for name in COMMANDS)
    assert set(COMMANDS) < set(complete(rig, root, ""))
    assert complete(rig, root, "trace", "--me") == ["--metrics"]
    assert complete(rig, root, "trace", "--sl") == ["--slow"] and "--slow DURATION" in page.stdout
    assert complete(rig, root, "trace", "--cont") == ["--container"]
    assert complete(rig, root, "trace", "--netns", "") == ["any"]

    # As the unit runs it: its settings, its capabilities, and a user that is not root.
    unit = (root / "usr/lib/systemd/system/hooklag.service").read_text()
    names = re.search("^AmbientCapabilities=(.*)", unit, re.M)[1].lower().split()
    granted = ",".join(["-all"] + [name.replace("cap_", "+") for name in names])
    state = rig.dir / "state"
    state.mkdir()
    shutil.chown(state, "nobody")
    assert_traces(rig, "setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "--nnp",
                  *(f"--{each}={granted}" for each in ("bounding-set", "inh-caps", "ambient-caps")),
                  program, "trace", "--config", root / "etc/hooklag/hooklag.conf",
                  "--db", state / "callbacks.db")
    exported = rig.run(program, "export", "--csv", state / "callbacks.db", user="nobody")
    assert "/pay" in exported.stdout
