"""Rules for every test: none is skipped, and none moves a real machine's clock."""
import gc
import os
import re
from pathlib import Path

import pytest

TOOLS = Path(__file__).resolve().parents[1] / "build/tools"  # from `make stack-receivers`
os.environ["PATH"] = f"{TOOLS}:{os.environ['PATH']}:/usr/sbin"


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(config, items):
    for item in items:
        # Tests that share a module's or class's servers go to one worker, which starts them once.
        definitions = item._fixtureinfo.name2fixturedefs.values()
        if any(each[-1].scope in ("module", "class") for each in definitions):
            item.add_marker(pytest.mark.xdist_group(item.path.stem))
    boot_options = Path("/proc/cmdline").read_text()
    guest = re.search(r"hooklag\.guest=(\S+)", boot_options)

    def belongs_here(item):
        if item.get_closest_marker("engines") and "hooklag_node=systemd" not in boot_options:
            return False
        mark = item.get_closest_marker("guest")
        return not mark or (guest and (not mark.args or guest[1] in mark.args))
    config.hook.pytest_deselected(items=[item for item in items if not belongs_here(item)])
    items[:] = filter(belongs_here, items)


def pytest_collection_finish():
    # A full garbage collection of pytest's own objects would pause a timed sender.
    gc.freeze()


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    report = (yield).get_result()
    if report.skipped:
        report.outcome, report.longrepr = "failed", f"a test may not be skipped: {report.longrepr}"
