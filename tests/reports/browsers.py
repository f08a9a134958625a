"""Chromium and Firefox behind one small interface, with real mouse, wheel, key and touch input."""

import json
import re
import subprocess
import time
from contextlib import contextmanager
from itertools import count

from playwright.sync_api import sync_playwright
from websockets.sync.client import connect

_WEBDRIVER_KEYS = {
    "Tab": "\ue004",
    "End": "\ue010",
    "Home": "\ue011",
    "ArrowLeft": "\ue012",
    "ArrowDown": "\ue015",
}


class Browser:
    """`problems` gathers errors, console output and requests for anything but a file."""

    def settled(self, condition="true"):
        deadline = time.monotonic() + 20
        painted = "document.getElementById('stage')?.getAttribute('aria-busy') == 'false'"
        self.ask("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")
        while not self.ask(f"{painted} && ({condition})"):
            assert time.monotonic() < deadline, (condition, self.problems)
            time.sleep(0.02)


class Chromium(Browser):
    def __init__(self, page):
        self._page, self._protocol, self.problems = page, page.context.new_cdp_session(page), []
        page.on("pageerror", lambda error: self.problems.append(error))
        page.on("console", lambda message: self.problems.append(message.text))
        page.on("request", lambda r: r.url.startswith("file:") or self.problems.append(r.url))
        self.go, self.reload, self.back = page.goto, page.reload, page.go_back
        self.ask, self.press = page.evaluate, page.keyboard.press

    def prefer(self, scheme):
        self._page.emulate_media(color_scheme=scheme)

    def resize(self, width, height):
        self._page.set_viewport_size({"width": width, "height": height})

    def drag(self, start, end):
        mouse = self._page.mouse
        mouse.move(*start)
        mouse.down()
        mouse.move(*end)
        mouse.up()

    def wheel(self, place, pixels):
        self._page.mouse.move(*place)
        self._page.mouse.wheel(0, pixels)

    def touch(self, *fingers):
        """Each finger is a list of places, and all move in step."""
        for step, places in enumerate(zip(*fingers, strict=True)):
            points = [{"x": x, "y": y, "id": finger} for finger, (x, y) in enumerate(places)]
            kind = "touchMove" if step else "touchStart"
            self._protocol.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})
        self._protocol.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})


class Firefox(Browser):
    """Through WebDriver BiDi, since Playwright drives only its own build of Firefox."""

    def __init__(self, socket):
        self._socket, self._numbers, self.problems = socket, count(1), []
        self._send("session.new", capabilities={})
        self._send("session.subscribe", events=["log.entryAdded"])
        self._tab = self._send("browsingContext.create", type="tab")["context"]

    def _send(self, method, **params):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(60))).get("id") != number:
            self.problems.append(reply["params"]["text"])
        assert reply["type"] == "success", reply
        return reply["result"]

    def _act(self, *sources):
        self._send("input.performActions", context=self._tab, actions=sources)

    def _point(self, kind, paths):
        def source(number, path):
            first, *rest = ({"type": "pointerMove", "x": round(x), "y": round(y)} for x, y in path)
            down, up = ({"type": name, "button": 0} for name in ("pointerDown", "pointerUp"))
            pointer = {
                "type": "pointer",
                "id": f"{kind}{number}",
                "parameters": {"pointerType": kind},
            }
            return pointer | {"actions": [first, down, *rest, up]}

        self._act(*(source(*pair) for pair in enumerate(paths)))

    def go(self, address):
        self._send("browsingContext.navigate", context=self._tab, url=address, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", context=self._tab, wait="complete")

    def back(self):
        self._send("browsingContext.traverseHistory", context=self._tab, delta=-1)

    def ask(self, expression):
        script = f"(async () => JSON.stringify((await ({expression})) ?? null))()"
        reply = self._send(
            "script.evaluate", expression=script, target={"context": self._tab}, awaitPromise=True
        )
        assert reply["type"] == "success", reply
        return json.loads(reply["result"]["value"])

    def resize(self, width, height):
        size = {"width": width, "height": height}
        self._send("browsingContext.setViewport", context=self._tab, viewport=size)

    def press(self, key):
        steps = [
            {"type": name, "value": _WEBDRIVER_KEYS.get(key, key)} for name in ("keyDown", "keyUp")
        ]
        self._act({"type": "key", "id": "keys", "actions": steps})

    def drag(self, start, end):
        self._point("mouse", [[start, end]])

    def wheel(self, place, pixels):
        step = {
            "type": "scroll",
            "x": round(place[0]),
            "y": round(place[1]),
            "deltaX": 0,
            "deltaY": pixels,
        }
        self._act({"type": "wheel", "id": "wheel", "actions": [step]})

    def touch(self, *fingers):
        self._point("touch", fingers)


@contextmanager
def chromium(program, folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=program, args=["--disable-background-networking"]
        )
        yield Chromium(browser.new_context(offline=True, has_touch=True).new_page())


@contextmanager
def firefox(program, folder):
    command = [
        program,
        "--headless",
        "--no-remote",
        "--profile",
        folder,
        "--remote-debugging-port=0",
    ]
    environment = {"HOME": str(folder), "MOZ_DISABLE_NONLOCAL_CONNECTIONS": "1"}
    with subprocess.Popen(command, env=environment, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(filter(None, (re.search(r"ws://\S+", line) for line in process.stderr)))
            with connect(f"{address[0]}/session", max_size=None, proxy=None) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()
