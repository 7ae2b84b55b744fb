"""Drives headless Chromium over its DevTools pipe, so the tests need no driver and no port."""

import json
import os
import subprocess
from itertools import count

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --remote-debugging-pipe --window-size=1200,900"
)


class Browser:
    def __init__(self, program, profile):
        as_root = ["--no-sandbox"] if os.geteuid() == 0 else []
        # Chromium reads commands from descriptor 3 and answers on 4.
        redirected = ["sh", "-c", 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null', "sh"]
        self.process = subprocess.Popen(
            [*redirected, program, *FLAGS.split(), *as_root, f"--user-data-dir={profile}"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
        )
        self.numbers, self.unread, self.events, self.session = count(1), b"", [], {}
        target = self.send("Target.createTarget", url="about:blank")
        self.session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in "Page", "Runtime", "Log", "Network":
            self.send(f"{domain}.enable")

    def close(self):
        self.process.terminate()
        self.process.communicate()

    def send(self, method, **params):
        number = next(self.numbers)
        message = {"id": number, "method": method, "params": params, **self.session}
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self._receive()).get("id") != number:
            self.events.append(answer)
        assert "error" not in answer, answer
        return answer["result"]

    def _receive(self):
        while b"\0" not in self.unread:
            self.unread += (more := self.process.stdout.read1())
            assert more, "Chromium has exited"
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def open(self, page):
        self.events.clear()
        self.send("Page.navigate", url=page.as_uri())
        while not self.seen("Page.loadEventFired"):
            self.events.append(self._receive())

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def evaluate(self, script):
        answer = self.send("Runtime.evaluate", expression=script, returnByValue=True)
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def visible(self, selector, attribute="innerText"):
        every = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{every}.filter(it => it.offsetParent).map(it => it.{attribute})")

    def click(self, selector):
        x, y = self.evaluate(
            f"""{{
                const target = document.querySelector({json.dumps(selector)});
                target.scrollIntoView({{block: "center"}});
                const box = target.getBoundingClientRect();
                [box.x + box.width / 2, box.y + box.height / 2];
            }}"""
        )
        for kind in "mousePressed", "mouseReleased":
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector, text):
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def press(self, key):
        self.send("Input.dispatchKeyEvent", type="keyDown", key=key)
