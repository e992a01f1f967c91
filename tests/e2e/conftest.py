"""The `rig` fixture. harness/__init__.py says how to use it."""
import pytest

pytest.register_assert_rewrite("harness")

from harness import IN_GUEST, Files, Rig, cgroup, post, tracepoints  # noqa: E402
from harness.node import Node  # noqa: E402


@pytest.fixture(scope="session")
def files():
    with tracepoints.held(), cgroup.held(), Files() as made:
        if IN_GUEST:
            # Code runs slowly the first time, while it is fetched from the host and translated.
            with Rig(made) as warm_up:
                warm_up.shop()
                warm_up.nginx()
                post()
        yield made


@pytest.fixture
def rig(files):
    with Rig(files) as made:
        yield made


@pytest.fixture
def node(rig):
    with Node(rig) as made:
        yield made


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Adds the end of every process's output to a failure's report."""
    report = (yield).get_result()
    if report.failed and "rig" in item.funcargs:
        report.sections += item.funcargs["rig"].outputs()
