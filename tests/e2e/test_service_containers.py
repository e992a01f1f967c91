"""The units with the static program, under systemd and beside real containers:

    scripts/vmtest --systemd --kernel 6.1 -k service
"""
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from backends import Mailbox
from harness import ROOT, post, wait_for
from harness.engines import Engine, run

pytestmark = [pytest.mark.engines, pytest.mark.long, pytest.mark.guest("6.1")]
DATABASE = "/var/lib/hooklag/callbacks.db"


@pytest.fixture
def log():
    """Installs the services, and gives a function that reads what they have said."""
    run("make", "-s", "-C", ROOT, "-o", "build/static/hooklag", "-o", "build/static/NOTICES",
        "install-static", "UNITDIR=/run/units")
    run("systemd-sysusers")
    path = Path("/run/services.log")
    path.write_text("")
    for unit in "hooklag", "hooklag-export":
        folder = Path(f"/run/units/{unit}.service.d")
        folder.mkdir(exist_ok=True)
        (folder / "log.conf").write_text(f"[Service]\nStandardError=append:{path}\n")
    run("systemctl", "daemon-reload")
    yield path.read_text
    run("systemctl", "stop", "hooklag", "hooklag-export")
    print(path.read_text())
    run("rm", "-rf", "/var/lib/hooklag")


def containers_stored():
    with closing(sqlite3.connect(f"file:{DATABASE}?mode=ro", uri=True)) as database:
        return set(database.execute("SELECT container, container_id FROM callbacks"))


def wait_stored(shop):
    """A new container's library may be probed a moment after its first request."""
    def is_stored():
        assert post("/pay", json.dumps({"event_id": "evt_1"}), host=shop.ip).status == 200
        return (shop.name, shop.id) in containers_stored()
    wait_for(is_stored, f"a callback of {shop.name}")


@pytest.mark.parametrize("name, setting", [("docker", "container = shop-*"),
                                           ("podman", "netns = any")])
def test_the_service_names_containers_from_inside_its_sandbox(log, tmp_path, name, setting):
    with open("/etc/hooklag/hooklag.conf", "w") as settings:
        settings.write(f"port = 443\ndb = {DATABASE}\n{setting}\n")
    with open("/etc/hooklag/export.conf", "a") as settings:
        settings.write('DESTINATION="--otlp http://localhost:4318"\n')
    with Engine(name, tmp_path) as engine, Mailbox(4318) as box:
        first = engine.shop("shop-1")
        run("systemctl", "start", "hooklag")
        wait_for(lambda: "hooklag: tracing" in log(), "the tracer")
        wait_stored(first)
        engine.remove(first.name)
        second = engine.shop("shop-2")
        wait_stored(second)
        assert containers_stored() == {(first.name, first.id), (second.name, second.id)}
        run("systemctl", "start", "hooklag-export")
        wait_for(lambda: second.id in json.dumps(box.accepted), "the export")
    assert run("systemctl", "show", "--value", "-p", "NRestarts", "hooklag").stdout == "0\n"
