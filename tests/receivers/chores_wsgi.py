"""shop_wsgi, which also obeys `run` and `start` as chores.php does.

`style` is `capture`, `timeout` or `plain`. `ask=MS` waits that long for a long-lived helper.
"""
import functools
import subprocess
from urllib.parse import parse_qsl

import shop_wsgi

STYLES = {"capture": {"capture_output": True},
          "timeout": {"stdout": subprocess.DEVNULL, "timeout": 60},
          "plain": {"stdout": subprocess.DEVNULL}}


def job(ms):
    return ["sh", "-c", f"sleep {int(ms) / 1000}; echo done"]


@functools.cache
def helper():
    return subprocess.Popen(["sh", "-c", "while read s; do sleep $s; echo done; done"], bufsize=0,
                            stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def application(environ, start_response):
    orders = dict(parse_qsl(environ["QUERY_STRING"]))
    if "start" in orders:
        subprocess.Popen(job(orders["start"]), stdout=subprocess.DEVNULL)
    if int(orders.get("run", 0)):
        subprocess.run(job(orders["run"]), **STYLES[orders.get("style", "capture")])
    if "ask" in orders:
        helper().stdin.write(b"%f\n" % (int(orders["ask"]) / 1000))
        helper().stdout.readline()
    return shop_wsgi.application(environ, start_response)
