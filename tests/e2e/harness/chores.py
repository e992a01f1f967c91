"""Apps that start child processes and compute, started as those of stacks.py are."""
from . import stacks
from .files import RECEIVERS


def go(rig, listen, workers=None, program=None):
    return stacks.go(rig, listen, program=program or rig.files.receiver("chores-go"))


def node(rig, listen, workers=None, program=None):
    return rig.spawn(program or rig.files.private("/usr/bin/node"), RECEIVERS / "chores.js",
                     listen).wait_listening(listen)


def gunicorn(rig, listen, workers=2, flags=()):
    return rig.spawn("/usr/bin/gunicorn", "--bind", stacks.address(listen, "unix:"), "--workers",
                     workers, "--preload", "--pythonpath", RECEIVERS, *flags,
                     "chores_wsgi").wait_listening(listen)


def tomcat(rig, listen, workers=4, **named):
    return stacks.tomcat(rig, listen, workers, servlet="Chores", **named)


def php_pass(upstream="127.0.0.1:8080"):
    """The directives with which nginx has stacks.php_fpm run chores.php."""
    return stacks.nginx_pass(stacks.php_fpm, upstream).replace("shop.php", "chores.php")
