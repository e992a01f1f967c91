"""`make dist`, and its files as dpkg, rpm, tar and an arm64 machine take them."""
import os
import re
import shutil
import tarfile

import pytest

from harness import ROOT, Rig
from releases import assert_standalone, listed_libraries, run_make
from test_install import assert_traces, copy_as_cloned

pytestmark = pytest.mark.long

DIST = ROOT / "build/dist"
VERSION = re.search("^VERSION := (.*)", (ROOT / "Makefile").read_text(), re.M)[1]
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
ELF_MACHINES = {"x86_64": "X86-64", "aarch64": "AArch64"}
SERVICES = "hooklag.service hooklag-export.service"
each_machine = pytest.mark.parametrize("machine", ARCHITECTURES)


@pytest.fixture(scope="module")
def dist(files):
    with Rig(files) as rig:
        run_make(rig, f"-j{os.cpu_count()}", "dist", prefix=rig.with_network)
    return DIST


@pytest.fixture(scope="module")
def newer(files, dist):
    """The same programs, packed as a later version."""
    folder = files.dir / "newer"
    with Rig(files) as rig:
        run_make(rig, "dist-offline", "VERSION=99", f"RELEASE=build/release/{VERSION}",
                 f"DIST={folder}")
    return folder


def unpack(rig, machine):
    name = f"hooklag-{VERSION}-linux-{machine}"
    rig.run("tar", "-xf", DIST / f"{name}.tar.gz", "-C", rig.dir)
    return rig.dir / name


def test_the_checksums_cover_every_file(rig, dist):
    expected = {name for machine, architecture in ARCHITECTURES.items() for name in (
        f"hooklag-{VERSION}-linux-{machine}.tar.gz", f"hooklag_{VERSION}_{architecture}.deb",
        f"hooklag-{VERSION}-1.{machine}.rpm", f"hooklag-{VERSION}-{machine}-image.tar")}
    checked = rig.run("sha256sum", "--check", "SHA256SUMS", cwd=dist).stdout
    assert set(re.findall("(.*): OK", checked)) == expected
    assert set(os.listdir(dist)) == expected | {"SHA256SUMS"}


@each_machine
def test_a_tarball_holds_the_program_and_its_notices(rig, dist, machine):
    top = unpack(rig, machine)
    assert_standalone(rig, top / "hooklag", ELF_MACHINES[machine])
    listed = listed_libraries((top / "NOTICES").read_text())
    assert {"curl", "elfutils", "libcsv", "libseccomp", "llhttp", "zlib"} < set(listed)
    # The cross compiler brings a C library of its own, which gets no security updates.
    fetched = (ROOT / "build/debian" / ARCHITECTURES[machine] / ".version").read_text()
    assert f"libc6-dev_{listed['glibc']}_" in fetched
    assert f"libssl-dev_{listed['openssl']}_" in fetched
    assert f"OpenSSL {listed['openssl'].split('-')[0]} ".encode() in (top / "hooklag").read_bytes()
    assert "ExecStart=/usr/local/bin/hooklag trace --config /etc/hooklag/" in (
        top / "lib/systemd/system/hooklag.service").read_text()
    assert r"\-\-container" in (top / "share/man/man1/hooklag.1").read_text()
    assert [path for path in top.rglob("*")
            if path.is_file() and bytes(ROOT) in path.read_bytes()] == []
    with tarfile.open(dist / f"{top.name}.tar.gz") as archive:
        assert {(each.uid, each.mode) for each in archive} == {(0, 0o644), (0, 0o755)}


def test_the_program_of_a_tarball_traces(rig, dist):
    assert_traces(rig, unpack(rig, "x86_64") / "hooklag", "trace", "--port", 443)


def test_the_arm64_program_passes_core_tests_in_its_guest(rig, dist):
    """In that guest, build/arm64 is seen as build."""
    (ROOT / "build/arm64").mkdir(exist_ok=True)
    shutil.copy(unpack(rig, "aarch64") / "hooklag", ROOT / "build/arm64/released")
    done = rig.run(*rig.with_network, ROOT / "scripts/vmtest", "--kernel", "arm64", "--run", "env",
                   "HOOKLAG_BINARY=build/released", "/usr/bin/python3", "-m", "pytest", "-q",
                   "-m", "vm and not long", "tests/e2e/test_segments.py", timeout=3600)
    assert re.search(r"\d+ passed", done.stdout)


def make_root(rig):
    """A root with what the packages' scripts use. Its systemctl notes how it was called."""
    root = rig.dir / "root"
    programs = ["/bin/sh", "/usr/bin/getent", "/usr/bin/id", "/usr/sbin/useradd"]
    libraries = set(re.findall(r"(/\S+) \(0x", rig.run("ldd", *programs).stdout))
    for folder in "dev", "etc", "run/systemd/system", "var/lib/dpkg", "var/tmp":
        (root / folder).mkdir(parents=True)
    rig.run("cp", "-L", "--parents", "-t", root, *programs, *libraries)
    for name, text in {
        "dev/null": "", "etc/passwd": "root:x:0:0::/:/bin/sh\n", "etc/group": "root:x:0:\n",
        "usr/bin/systemctl": '#!/bin/sh\necho "$@" >>/calls\n',
        "var/lib/dpkg/status": "Package: passwd\nStatus: install ok installed\nVersion: 1\n"
        "Architecture: all\nMulti-Arch: foreign\nMaintainer: none\nDescription: none\n",
    }.items():
        (root / name).write_text(text)
    (root / "usr/bin/systemctl").chmod(0o755)
    return root


def take_calls(root):
    calls = (root / "calls").read_text().splitlines()
    (root / "calls").unlink()
    return calls


def assert_lifecycle(rig, root, machine, install, upgrade, remove):
    rig.run(*install)
    top = unpack(rig, machine)
    for packed, installed in ("hooklag", "usr/bin"), ("NOTICES", "usr/share/doc/hooklag"):
        assert (root / installed / packed).read_bytes() == (top / packed).read_bytes()
    assert re.search("^hooklag:.*:/var/lib/hooklag:.*nologin", (root / "etc/passwd").read_text(),
                     re.M)
    assert "ExecStart=/usr/bin/hooklag " in (
        root / "usr/lib/systemd/system/hooklag.service").read_text()
    assert (root / "usr/lib/sysusers.d/hooklag.conf").exists()
    assert take_calls(root) == ["daemon-reload", f"try-restart {SERVICES}"]

    config, records = root / "etc/hooklag/hooklag.conf", root / "var/lib/hooklag/callbacks.db"
    config.write_text("port = 8443\n")
    records.parent.mkdir()
    records.touch()
    rig.run(*upgrade)
    assert "hooklag 99" in rig.run("zcat", root / "usr/share/man/man1/hooklag.1.gz").stdout
    assert config.read_text() == "port = 8443\n"
    assert take_calls(root) == ["daemon-reload", f"try-restart {SERVICES}"]

    rig.run(*remove)
    assert take_calls(root) == [f"disable --now {SERVICES}"]
    assert list((root / "usr").rglob("hooklag*")) == [] and records.exists()
    assert [each.read_text() for each in config.parent.glob("hooklag.conf*")] == ["port = 8443\n"]


@each_machine
def test_dpkg_installs_upgrades_and_removes(rig, dist, newer, machine):
    root, architecture = make_root(rig), ARCHITECTURES[machine]
    package = dist / f"hooklag_{VERSION}_{architecture}.deb"
    assert rig.run("dpkg-deb", "-f", package, "Depends").stdout == "passwd\n"
    dpkg = ["dpkg", f"--root={root}", f"--log={rig.dir}/dpkg.log"]
    rig.run(*dpkg, "--add-architecture", architecture)
    assert_lifecycle(rig, root, machine, [*dpkg, "--install", package],
                     [*dpkg, "--install", newer / f"hooklag_99_{architecture}.deb"],
                     [*dpkg, "--remove", "hooklag"])


@each_machine
def test_rpm_installs_upgrades_and_removes(rig, dist, newer, machine):
    root, package = make_root(rig), dist / f"hooklag-{VERSION}-1.{machine}.rpm"
    rpm = ["rpm", f"--root={root}", "--dbpath=/var/lib/rpm"]

    def query(tags):
        return rig.run(*rpm, "--query", "--package", package, "--queryformat", tags).stdout
    assert query("%{ARCH}") == machine
    assert {name for name in query("[%{REQUIRES} ]").split() if not name.startswith("rpmlib(")} == {
        "/bin/sh", "/usr/sbin/useradd"}
    assert "cn /etc/hooklag/hooklag.conf\n" in query("[%{FILEFLAGS:fflags} %{FILENAMES}\n]")
    # The root has those two files, but no rpm put them there.
    upgrade = [*rpm, "--upgrade", "--nodeps", "--ignorearch"]
    assert_lifecycle(rig, root, machine, [*upgrade, package],
                     [*upgrade, newer / f"hooklag-99-1.{machine}.rpm"],
                     [*rpm, "--erase", "hooklag"])


def test_another_checkout_gives_the_same_bytes(rig, dist):
    """At another path and time, with another umask and zone, and with no network."""
    clone = copy_as_cloned(rig)
    (clone / "build").mkdir()
    rig.run("cp", "-a", ROOT / "build/debian", ROOT / "build/llhttp", clone / "build")
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        epoch = archive.next().mtime
    run_make(rig, f"-j{os.cpu_count()}", "dist-offline", folder=clone, umask=0o077,
             prefix=["env", "TZ=Asia/Manila", f"SOURCE_DATE_EPOCH={epoch}"])
    assert (clone / "build/dist/SHA256SUMS").read_text() == (dist / "SHA256SUMS").read_text()
