"""A handler that waits for a child process: child_ms and child_process."""
import time

import pytest
from harness import (DELAY_MS, DELAY_S, Connection, assert_fields, chores, current, post, request,
                     stacks)

long = pytest.mark.long


def php(rig, listen):
    return stacks.php_fpm(rig, listen)


def gunicorn_threads(rig, listen):
    return chores.gunicorn(rig, listen, 1, ["--threads", 8])


def go_current(rig, listen):
    return chores.go(rig, listen, program=current.go_program(rig, "chores"))


def node_current(rig, listen):
    return chores.node(rig, listen, program=current.node_program(rig))


def tomcat_virtual(rig, listen):
    return current.tomcat_virtual(rig, listen, servlet="Chores")


def serve(rig, app):
    app(rig, 8080)
    rig.nginx(chores.php_pass() if app is php else "proxy_pass http://127.0.0.1:8080;")
    post("/warm?run=1")
    return rig.trace("--port", 443)


def assert_waited(record):
    assert_fields(record, child_process="sleep")
    assert 0.8 * DELAY_MS <= record["child_ms"] <= record["ms"]["handler"] + 0.01, record


def assert_no_child(record):
    assert_fields(record, child_ms=None, child_process=None)


@pytest.mark.parametrize("app, styles", [
    (php, ["style=exec", "style=shell_exec", "style=proc_open"]),
    *(pytest.param(*each, marks=long) for each in [
        (chores.node, ["style=sync", "style=async"]),
        (chores.go, [""]),
        (gunicorn_threads, ["style=capture", "style=timeout", "style=plain"]),
        (chores.tomcat, ["read=0", "read=1"]),
        (tomcat_virtual, ["read=0", "read=1"]),
        (node_current, ["style=sync", "style=async"]),
        (go_current, [""])])])
def test_only_the_handler_that_waits_for_a_child_names_it(rig, app, styles):
    tracer = serve(rig, app)
    for number, style in enumerate(styles):
        post(f"/pay{number}?run={DELAY_MS}&{style}")
        assert_waited(tracer.one(f"/pay{number}"))

    # A timer ends with another request's child, and outlasts a child of its own.
    bystander = rig.background(post, f"/bystander?sleep={2 * DELAY_MS}&start={DELAY_MS // 2}", "a")
    time.sleep(DELAY_S)
    post(f"/pay?run={DELAY_MS}", "b")
    bystander.result()
    post(f"/leaver?sleep={DELAY_MS}&start=20000")
    assert_waited(tracer.one("/pay"))
    assert_no_child(tracer.one("/bystander"))
    assert_no_child(tracer.one("/leaver"))


@long
@pytest.mark.parametrize("app, style", [(php, "exec"), (chores.gunicorn, "capture"),
                                        (chores.gunicorn, "plain"), (chores.go, "")])
def test_a_child_that_outlasts_the_sender(rig, app, style):
    tracer = serve(rig, app)
    with Connection() as sender:
        sender.send(request(f"/pay?run=20000&style={style}"))
        time.sleep(2 * DELAY_S)
    assert_waited(tracer.one("/pay"))


@pytest.mark.guest
def test_a_child_on_other_kernels(rig):
    tracer = serve(rig, chores.go)
    post(f"/pay?run={DELAY_MS}")
    assert_waited(tracer.one("/pay"))


@long
def test_a_long_lived_helper_is_not_named(rig):
    tracer = serve(rig, gunicorn_threads)
    for path in "/first", "/second":
        post(f"{path}?ask={DELAY_MS}")
        assert_no_child(tracer.one(path))
