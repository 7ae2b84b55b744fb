"""Drives headless Chromium over its DevTools pipe, so the tests need no driver and no port."""

import base64
import json
import os
import subprocess
from itertools import count
from select import select

PATIENCE = 40  # seconds
AT_REST = "!document.querySelector('[aria-busy=true]')"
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
        self.send("Page.setLifecycleEventsEnabled", enabled=True)
        self.downloads = profile / "downloads"
        self.send(
            "Browser.setDownloadBehavior",
            behavior="allowAndName",
            downloadPath=str(self.downloads),
            eventsEnabled=True,
        )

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
            assert select([self.process.stdout], [], [], PATIENCE)[0], "Chromium says nothing"
            self.unread += (more := os.read(self.process.stdout.fileno(), 1 << 20))
            assert more, "Chromium has exited"
        message, _, self.unread = self.unread.partition(b"\0")
        return json.loads(message)

    def open(self, page, width=1280, height=800):
        self.events.clear()
        self.resize(width, height)
        loader = self.send("Page.navigate", url=page.as_uri())["loaderId"]

        def is_loaded():
            steps = self.seen("Page.lifecycleEvent")
            return any((it["loaderId"], it["name"]) == (loader, "load") for it in steps)

        self._wait_for(is_loaded)
        self.until(AT_REST)

    def go_back(self):
        history = self.send("Page.getNavigationHistory")
        self.events.clear()
        self.send("Page.navigateToHistoryEntry", entryId=history["entries"][-2]["id"])
        self._wait_for(lambda: self.seen("Page.frameNavigated"))
        self.until(f"document.readyState === 'complete' && {AT_REST}")

    def resize(self, width, height):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.send("Emulation.setDeviceMetricsOverride", **size)

    def _wait_for(self, condition):
        while not condition():
            self.events.append(self._receive())

    def until(self, condition):
        """Wait for what the page does after a promise, such as drawing a plot."""
        script = f"""(async () => {{
            for (let tries = 0; tries < 2000 && !({condition}); tries++)
                await new Promise((resolve) => setTimeout(resolve, 10));
            return Boolean({condition});
        }})()"""
        assert self.evaluate(script), (condition, self.seen("Runtime.exceptionThrown"))

    def seen(self, *methods):
        return [event["params"] for event in self.events if event.get("method") in methods]

    def evaluate(self, script):
        answer = self.send(
            "Runtime.evaluate", expression=script, returnByValue=True, awaitPromise=True
        )
        assert "exceptionDetails" not in answer, answer
        return answer["result"].get("value")

    def visible(self, selector, attribute="innerText"):
        self.until(AT_REST)
        every = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(
            f"{every}.filter(it => it.checkVisibility()).map(it => it.{attribute})"
        )

    def is_in_view(self, selector):
        """Whether its top and its bottom are on the screen, with nothing over them."""
        return self.evaluate(
            f"""{{
                const target = document.querySelector({json.dumps(selector)});
                const {{x, top, bottom}} = target.getBoundingClientRect();
                const shows = (y) => target.contains(document.elementFromPoint(x + 5, y));
                shows(top + 2) && shows(bottom - 2);
            }}"""
        )

    def point_at(self, selector):
        self.until(AT_REST)
        x, y = self.evaluate(
            f"""(async () => {{
                const target = document.querySelector({json.dumps(selector)});
                target.scrollIntoView({{block: "nearest", inline: "nearest"}});
                for (const _ of [1, 2]) await new Promise(requestAnimationFrame);
                const box = target.getBoundingClientRect();
                return [box.x + box.width / 2, box.y + box.height / 2];
            }})()"""
        )
        self.send("Input.dispatchMouseEvent", type="mouseMoved", x=x, y=y)
        return x, y

    def click(self, selector):
        x, y = self.point_at(selector)
        for kind in "mousePressed", "mouseReleased":
            self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=1)

    def type(self, selector, text):
        self.click(selector)
        self.evaluate("document.activeElement.select()")
        self.send("Input.insertText", text=text)

    def choose(self, selector, label):
        self.evaluate(
            f"""{{
                const list = document.querySelector({json.dumps(selector)});
                const wanted = (option) => option.text.startsWith({json.dumps(label)});
                list.value = [...list.options].find(wanted).value;
                list.dispatchEvent(new Event("input", {{bubbles: true}}));
            }}"""
        )

    def save(self, selector):
        """Click a button, and return the name and the content of the file that it gives."""
        earlier = len(self.seen("Browser.downloadWillBegin"))
        self.click(selector)
        self._wait_for(lambda: self.seen("Browser.downloadWillBegin")[earlier:])
        began = self.seen("Browser.downloadWillBegin")[earlier]

        def is_saved():
            steps = self.seen("Browser.downloadProgress")
            return any(it["guid"] == began["guid"] and it["state"] != "inProgress" for it in steps)

        self._wait_for(is_saved)
        return began["suggestedFilename"], (self.downloads / began["guid"]).read_bytes()

    def print(self):
        self.until(AT_REST)
        return base64.b64decode(self.send("Page.printToPDF")["data"])

    def press(self, key):
        self.send(
            "Input.dispatchKeyEvent",
            type="keyDown",
            key=key,
            windowsVirtualKeyCode=9 * (key == "Tab"),
        )
