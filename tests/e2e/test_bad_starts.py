"""A start that cannot work gives one line with the cause and the remedy, and exit 2."""
import os
import shutil

import pytest

from doctor_answers import WITHOUT_BTF
from harness import HOOKLAG

AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")
WITHOUT_CAPABILITIES = ("setpriv", "--bounding-set=-all", "--inh-caps=-all")


def refused(rig, command, *flags, says, prefix=(), program=HOOKLAG):
    done = rig.run(*prefix, program, command, *flags, check=False)
    assert (done.returncode, done.stdout) == (2, ""), done
    [line] = done.stderr.splitlines()
    assert line.startswith("hooklag: ") and all(words in line for words in says), line


@pytest.mark.parametrize("command", ["trace", "doctor"])
def test_no_privilege(rig, command):
    rig.shop()
    for prefix in (AS_NOBODY, WITHOUT_CAPABILITIES):
        refused(rig, command, "--port", 8080, says=["root", "sudo"], prefix=prefix,
                program=rig.files.private(HOOKLAG))


@pytest.mark.parametrize("command", ["trace", "doctor"])
def test_flags_that_name_nothing(rig, command):
    rig.shop()
    for flags, says in [
        ((), ["--port"]),
        (("--port", 70000), ["--port", "65535"]),
        (("--port", 8080, "--prot"), ["--prot"]),
        (("--pid", 2 ** 31 - 1), ["no process", "--pid"]),
        (("--pid", rig.spawn("sleep", 60).pid), ["no TCP port", "--port"]),
        (("--port", 8080, "--netns", rig.dir / "absent"), ["absent", "--netns"]),
        (("--port", 8080, "--netns", rig.write("plain", "")), ["not a network namespace"]),
        (("--port", 8080, "--entry", "shop:entry"), ["usdt:FILE:PROVIDER:NAME"]),
        (("--port", 8080, "--done", "uprobe:/shop:f,id=1"), ["id=arg0"]),
    ]:
        refused(rig, command, *flags, says=says)


def test_no_btf(rig):
    rig.shop()
    refused(rig, "trace", "--port", 8080, says=["BTF", "CONFIG_DEBUG_INFO_BTF"], prefix=WITHOUT_BTF)


def test_nothing_on_that_port(rig):
    rig.shop()
    refused(rig, "trace", "--port", 443, says=["nothing listens on port 443", "8080", "--pid"])
    refused(rig, "trace", "--port", 8080, "--port", 444, says=["nothing listens on port 444"])


def test_a_port_that_docker_publishes(rig):
    proxy = shutil.copy(rig.files.receiver("shop"), rig.dir / "docker-proxy")
    rig.spawn(proxy, "--listen", 8080).wait_listening(8080)
    refused(rig, "trace", "--port", 8080, says=["container", "--pid"])


def test_no_such_probe(rig):
    shop = rig.shop()
    os.mkfifo(rig.dir / "pipe")
    cut = rig.dir / "cut"
    cut.write_bytes(shop.binary.read_bytes()[:300])
    for spec, says in [
        (f"usdt:{shop.binary}:shop:enter", ["shop:enter", "shop:entry", "shop:done"]),
        (f"usdt:{rig.files.libssl}:shop:entry", ["none", "uprobe:FILE:SYMBOL"]),
        (f"uprobe:{shop.binary}:shop_handler", ["shop_handler", ": shop_handle", "shop:entry"]),
        (f"{shop.done},id=arg1", ["no such argument"]),
        (f"usdt:{rig.dir}/absent:shop:entry", ["absent", "No such file"]),
        (f"usdt:{rig.write('app.py', 'print()')}:shop:entry", ["app.py", "not a 64-bit program"]),
        (f"usdt:{rig.dir}/pipe:shop:entry", ["pipe"]),
        (f"usdt:{cut}:shop:entry", ["cut"]),
    ]:
        refused(rig, "trace", "--port", 8080, "--done" if "id=" in spec else "--entry", spec,
                says=says)
