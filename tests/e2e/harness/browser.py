"""Debian's Chromium, driven through its DevTools pipe: real taps, keys, pictures and PDFs."""
import base64
import itertools
import json
import os
import select
import shutil

TIMEOUT_S = 120
FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync",
         "--disable-background-networking", "--disable-component-update", "--hide-scrollbars",
         "--remote-debugging-pipe"]
# Chromium reads commands from descriptor 3, and answers on 4.
ON_PIPES = 'exec 3<&"$0" 4>&"$1" && shift && exec "$@"'
KEY_CODES = {"Tab": 9, "Enter": 13, "ArrowLeft": 37, "ArrowRight": 39}


class Browser:
    """One tab. It runs in the rig's network namespace, which reaches nothing."""

    def __init__(self, rig):
        theirs_in, self.commands = os.pipe()
        self.answers, theirs_out = os.pipe()
        rig.spawn("bash", "-c", ON_PIPES, theirs_in, theirs_out,
                  shutil.which("chromium") or "chromium", *FLAGS,
                  *["--no-sandbox", "--no-zygote"] * (os.geteuid() == 0),
                  f"--user-data-dir={rig.dir}/profile", pass_fds=(theirs_in, theirs_out),
                  env={"LD_LIBRARY_PATH": ""})
        os.close(theirs_in)
        os.close(theirs_out)
        self.serials, self.unread, self.events, self.session = itertools.count(1), b"", [], {}
        target = self.call("Target.createTarget", url="about:blank")
        self.session = self.call("Target.attachToTarget", flatten=True, **target)
        self.call("Page.enable")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        os.close(self.commands)
        os.close(self.answers)

    def _read(self):
        while b"\0" not in self.unread:
            assert select.select([self.answers], [], [], TIMEOUT_S)[0], "Chromium does not answer"
            data = os.read(self.answers, 1 << 20)
            assert data, "Chromium has ended"
            self.unread += data
        text, _, self.unread = self.unread.partition(b"\0")
        message = json.loads(text)
        self.events.append(message.get("method"))
        return message

    def call(self, method, **params):
        serial = next(self.serials)
        command = {"id": serial, "method": method, "params": params, **self.session}
        os.write(self.commands, json.dumps(command).encode() + b"\0")
        while (answer := self._read()).get("id") != serial:
            pass
        assert "error" not in answer, (method, answer)
        return answer["result"]

    def open(self, path, width=1200, touch=False, dark=False, media="screen"):
        self.call("Emulation.setDeviceMetricsOverride", width=width, height=800, mobile=touch,
                  deviceScaleFactor=1)
        self.call("Emulation.setTouchEmulationEnabled", enabled=touch)
        self.call("Emulation.setEmulatedMedia", media=media, features=[
            {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}])
        self.events.clear()
        self.call("Page.navigate", url=f"file://{path}")
        while "Page.loadEventFired" not in self.events:
            self._read()

    def ask(self, script):
        """The value of some JavaScript. The page's own policy does not apply to it."""
        answer = self.call("Runtime.evaluate", expression=f"{{{script}}}", returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def texts(self, selector):
        """The visible text of each visible element that matches."""
        return [" ".join(text.split()) for text in self.ask(f"""
            [...document.querySelectorAll({json.dumps(selector)})]
                .filter(each => each.checkVisibility()).map(each => each.innerText)""")]

    def tap(self, selector):
        """Touches the middle of the first visible element that matches."""
        point = self.ask(f"""
            const element = [...document.querySelectorAll({json.dumps(selector)})]
                .find(each => each.checkVisibility());
            element.scrollIntoView({{block: "center"}});
            const box = element.getBoundingClientRect();
            ({{x: box.x + box.width / 2, y: box.y + box.height / 2}})""")
        self.call("Input.dispatchTouchEvent", type="touchStart", touchPoints=[point])
        self.call("Input.dispatchTouchEvent", type="touchEnd", touchPoints=[])

    def press(self, key):
        for kind in "rawKeyDown", "keyUp":
            self.call("Input.dispatchKeyEvent", type=kind, key=key, code=key,
                      windowsVirtualKeyCode=KEY_CODES[key])

    def save_picture(self, path):
        size = self.call("Page.getLayoutMetrics")["cssContentSize"]
        picture = self.call("Page.captureScreenshot", captureBeyondViewport=True,
                            clip=size | {"scale": 1})
        path.write_bytes(base64.b64decode(picture["data"]))

    def save_a4(self, path):
        self.call("Emulation.setEmulatedMedia", media="")
        printed = self.call("Page.printToPDF", paperWidth=8.27, paperHeight=11.69)
        path.write_bytes(base64.b64decode(printed["data"]))
