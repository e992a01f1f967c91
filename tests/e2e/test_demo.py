"""scripts/run, as the README has a new user start it."""
import re
import subprocess
from pathlib import Path

import pytest
from harness import ROOT


@pytest.mark.alone
def test_demo_shows_three_phases_and_cleans_up(rig):
    demo = rig.spawn(ROOT / "scripts/run", stderr=subprocess.STDOUT, env={"TMPDIR": rig.dir})
    assert demo.wait_exit(120) == 0, demo.stdout
    without_live = re.sub(r"\nlive .*", "", "\n" + demo.stdout)
    _, _, healthy, queueing, refused, summary = without_live.split("\n# ")
    assert [text.count("/webhooks/stripe") for text in (healthy, queueing, refused)] == [6, 6, 0]
    assert queueing.count("held by /admin/export") == 6
    assert refused.count("/notify/alipay") == refused.count("not acked") == 5
    assert not re.search("/product|/cart|/health|/xmlrpc", demo.stdout)
    assert re.findall(r"^\d\. (\w+)", summary, re.MULTILINE) == ["not_acked", "app_queue"]
    assert "/admin/export" in summary
    assert not [path for path in rig.dir.iterdir() if path.is_dir()]
    mappings = subprocess.run(["grep", "-ls", rig.dir, *Path("/proc").glob("[0-9]*/maps")],
                              capture_output=True)
    assert mappings.stdout == b""


@pytest.mark.long
def test_arguments_go_to_hooklag(rig):
    assert rig.run(ROOT / "scripts/run", "--version").stdout == rig.hooklag("--version").stdout
    assert rig.run(ROOT / "scripts/run", "trace", "--port", 443, check=False).returncode == 2
