"""The archive of `make image`. tests/e2e/test_engines.py gives it to real engines."""
import gzip
import hashlib
import io
import json
import os
import platform
import subprocess
import tarfile
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
ARCHIVE = ROOT / "build/image/hooklag.tar"
STATIC = ROOT / "build/static"
VERSION = subprocess.check_output([ROOT / "build/hooklag", "--version"], text=True).split()[1]


def digest(data):
    return f"sha256:{hashlib.sha256(data).hexdigest()}"


class Image:
    """Follows the index to the layer, and checks each digest and size on the way."""

    def __init__(self, path):
        with tarfile.open(path) as archive:
            self.files = {each.name: archive.extractfile(each).read()
                          for each in archive if each.isfile()}
        [self.entry] = json.loads(self.files["index.json"])["manifests"]
        self.manifest = json.loads(self.blob(self.entry, "manifest.v1+json"))
        self.config = json.loads(self.blob(self.manifest["config"], "config.v1+json"))
        [layer] = self.manifest["layers"]
        unpacked = gzip.decompress(self.blob(layer, "layer.v1.tar+gzip"))
        assert self.config["rootfs"] == {"type": "layers", "diff_ids": [digest(unpacked)]}
        self.root = tarfile.open(fileobj=io.BytesIO(unpacked))

    @staticmethod
    def path_of(descriptor):
        return "blobs/" + descriptor["digest"].replace(":", "/")

    def blob(self, descriptor, kind):
        data = self.files[self.path_of(descriptor)]
        assert (descriptor["mediaType"], descriptor["digest"], descriptor["size"]) == (
            f"application/vnd.oci.image.{kind}", digest(data), len(data))
        return data

    def read(self, path):
        return self.root.extractfile(path.lstrip("/")).read()


@pytest.fixture(scope="module")
def image():
    return Image(ARCHIVE)


def build(binary, archive, **named):
    return subprocess.run([ROOT / "packaging/image/build", VERSION, binary, STATIC / "NOTICES",
                           archive], capture_output=True, text=True, **named)


def test_both_manifests_name_the_same_image(image):
    name = f"localhost/hooklag:{VERSION}"
    assert json.loads(image.files["oci-layout"]) == {"imageLayoutVersion": "1.0.0"}
    assert image.entry["annotations"]["io.containerd.image.name"] == name
    assert json.loads(image.files["manifest.json"]) == [{
        "Config": image.path_of(image.manifest["config"]), "RepoTags": [name],
        "Layers": [image.path_of(image.manifest["layers"][0])]}]
    assert image.config["architecture"] == {"x86_64": "amd64", "aarch64": "arm64"}[
        platform.machine()]


def test_it_holds_the_static_program_and_little_else(image):
    [program] = image.config["config"]["Entrypoint"]
    assert image.read(program) == (STATIC / "hooklag").read_bytes()
    files = [each for each in image.root if not each.isdir()]
    assert [each.name for each in files if each.isfile() and each.mode != 0o644] == [program[1:]]
    assert {(each.uid, each.gid) for each in image.root} == {(0, 0)}
    zones = [each.name for each in files if each.name.startswith("usr/share/zoneinfo/")]
    assert "usr/share/zoneinfo/Asia/Shanghai" in zones
    assert [zone for zone in zones if not image.read(zone).startswith(b"TZif")] == []
    terminals = {each.name for each in files if each.name.startswith("usr/share/terminfo/")}
    assert {"usr/share/terminfo/x/xterm", "usr/share/terminfo/t/tmux-256color"} <= terminals
    assert len(terminals) < 100
    assert {each.name for each in files} - set(zones) - terminals == {
        "etc/group", "etc/passwd", "etc/ssl/certs/ca-certificates.crt", "usr/bin/hooklag",
        "usr/share/doc/ca-certificates/copyright", "usr/share/doc/hooklag/LICENSE",
        "usr/share/doc/hooklag/NOTICES", "usr/share/doc/ncurses-base/copyright",
        "usr/share/doc/tzdata/copyright"}


def test_it_trusts_mozillas_authorities_and_no_others(image):
    public = Path("/usr/share/ca-certificates/mozilla").glob("*.crt")
    lines = [line for path in public for line in path.read_bytes().splitlines()]
    assert len(lines) > 1000
    assert sorted(image.read("etc/ssl/certs/ca-certificates.crt").splitlines()) == sorted(lines)


def test_another_build_gives_the_same_bytes(image, tmp_path):
    epoch = image.root.getmember("usr").mtime
    env = os.environ | {"TZ": "Asia/Tokyo", "SOURCE_DATE_EPOCH": str(epoch)}
    done = build(STATIC / "hooklag", "again.tar", cwd=tmp_path, umask=0o077, env=env)
    assert done.returncode == 0, done
    assert digest((tmp_path / "again.tar").read_bytes()) == digest(ARCHIVE.read_bytes())


def test_the_architecture_is_the_programs_own(tmp_path):
    (tmp_path / "arm64").write_bytes(b"\x7fELF".ljust(18, b"\0") + bytes([183, 0]))
    assert build(tmp_path / "arm64", tmp_path / "image.tar").returncode == 0
    image = Image(tmp_path / "image.tar")
    assert image.config["architecture"] == image.entry["platform"]["architecture"] == "arm64"
    refused = build(ROOT / "LICENSE", tmp_path / "none.tar")
    assert refused.returncode == 2 and "neither x86-64 nor arm64" in refused.stderr
