"""Apps that keep a queue of their own: event loops, and pools behind a thread that reads.

Each is started as those of stacks.py are. tests/receivers/steps.js lists the loops' orders.
"""
from . import stacks
from .files import RECEIVERS


def node_loop(rig, listen, workers=None, tls=False, program=None):
    return rig.spawn(program or rig.files.private("/usr/bin/node"), RECEIVERS / "steps.js", listen,
                     *stacks.tls_files(rig, tls)).wait_listening(listen)


def asyncio_loop(rig, listen, workers=None, tls=False):
    return stacks.uvicorn(rig, listen, tls=tls, app="steps_fastapi:app")


def uvloop_loop(rig, listen, workers=None):
    return stacks.uvicorn(rig, listen, app="steps_fastapi:app", loop="uvloop")


def waitress(rig, listen, workers=4):
    return rig.spawn("/usr/bin/python3", "-m", "waitress", f"--listen={stacks.address(listen)}",
                     f"--threads={workers}", "shop_wsgi:application",
                     env={"PYTHONPATH": RECEIVERS}).wait_listening(listen)


def java_selector(rig, listen, workers=4, style="worker"):
    """tests/receivers/SelectorShop.java lists the styles."""
    return rig.spawn("java", *stacks.QUICK_JVM, "-XX:+UseSerialGC", "-cp",
                     rig.files.classes("SelectorShop"), "SelectorShop", listen, workers,
                     style).wait_listening(listen)
