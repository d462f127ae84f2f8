"""Chromium, driven over its DevTools pipe with the clicks and keys of a user."""

import base64
import json
import os
import select
import signal
import subprocess
from contextlib import suppress

from harness.host import PATIENCE, wait_until

FLAGS = [
    "--headless",
    "--remote-debugging-pipe",
    # Its sandbox refuses root and most containers, and it loads nothing but our own page.
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--no-first-run",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-extensions",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
# The pipe is descriptors 3 and 4.
LAUNCHER = ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >&2', "sh"]
KEY_CODES = {"Tab": 9, "Enter": 13, "Escape": 27, "ArrowUp": 38, "ArrowDown": 40}
DESKTOP = (1180, 760)
PHONE = (375, 720)


class BrowserError(Exception):
    pass


class Browser:
    def __init__(self, folder):
        with open(folder / "chromium.log", "wb") as log:
            self.process = subprocess.Popen(
                [*LAUNCHER, *FLAGS, f"--user-data-dir={folder}/profile", "about:blank"],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
                env={"PATH": os.environ["PATH"], "HOME": str(folder)},
                start_new_session=True,
            )
        self.unread = b""
        self.last_id = 0
        self.events = []

    def receive(self):
        while b"\0" not in self.unread:
            assert select.select([self.process.stdout], [], [], PATIENCE)[0], "Chromium is silent"
            piece = os.read(self.process.stdout.fileno(), 1 << 20)
            assert piece, "Chromium has ended; see chromium.log"
            self.unread += piece
        message, self.unread = self.unread.split(b"\0", 1)
        return json.loads(message)

    def call(self, method, session=None, **params):
        self.last_id += 1
        message = {"id": self.last_id, "method": method, "params": params}
        if session:
            message["sessionId"] = session
        self.process.stdin.write(json.dumps(message).encode() + b"\0")
        self.process.stdin.flush()
        while (answer := self.receive()).get("id") != self.last_id:
            self.events.append(answer)
        if "error" in answer:
            raise BrowserError(f"{method}: {answer['error']}")
        return answer["result"]

    def close(self):
        with self.process, suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)


class Tab:
    def __init__(self, browser):
        self.browser = browser
        self.target = browser.call("Target.createTarget", url="about:blank")["targetId"]
        attached = browser.call("Target.attachToTarget", targetId=self.target, flatten=True)
        self.session = attached["sessionId"]
        for domain in ("Runtime", "Log", "Network"):
            self.call(f"{domain}.enable")
        self.call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.emulate(DESKTOP)

    def call(self, method, **params):
        return self.browser.call(method, self.session, **params)

    def close(self):
        self.browser.call("Target.closeTarget", targetId=self.target)

    def emulate(self, size, scheme="light", scale=1):
        self.call(
            "Emulation.setDeviceMetricsOverride",
            width=size[0],
            height=size[1],
            deviceScaleFactor=scale,
            mobile=size == PHONE,
        )
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.call("Emulation.setEmulatedMedia", features=features)

    # What is there

    def evaluate(self, expression):
        answer = self.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        if "exceptionDetails" in answer:
            raise BrowserError(answer["result"].get("description"))
        return answer["result"].get("value")

    def each(self, selector, expression):
        """The expression, for each visible element `e` that the selector finds."""
        found = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{found}.filter(e => e.checkVisibility()).map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def boxes(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")

    def focused(self):
        return self.evaluate("document.activeElement.textContent")

    def wait(self, condition, what):
        def holds():
            # A page that is being replaced cannot be asked.
            with suppress(BrowserError):
                return condition()

        try:
            wait_until(holds, what)
        except BaseException as error:
            error.add_note(f"{self.faults()}\n{self.evaluate('document.body.innerText')[:3000]}")
            raise

    def see(self, selector, words=""):
        self.wait(lambda: any(words in t for t in self.texts(selector)), f"{words} in {selector}")

    def events(self, method):
        mine = (e for e in self.browser.events if e.get("sessionId") == self.session)
        return [event["params"] for event in mine if event.get("method") == method]

    def faults(self):
        """Uncaught exceptions, and what the browser refused or warned of."""
        logged = [event["entry"] for event in self.events("Log.entryAdded")]
        warnings = [e for e in logged if e["source"] != "network" and e["level"] != "verbose"]
        return self.events("Runtime.exceptionThrown") + warnings

    def addresses(self):
        return [event["request"]["url"] for event in self.events("Network.requestWillBeSent")]

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.call("Page.captureScreenshot")["data"]))

    # What a user does

    def open(self, url):
        self.call("Page.navigate", url=url)

    def click_at(self, x, y, count=1):
        for kind in ("mousePressed", "mouseReleased"):
            self.call(
                "Input.dispatchMouseEvent", type=kind, x=x, y=y, button="left", clickCount=count
            )

    def click(self, selector, words=""):
        """Waits until it can be clicked, and returns where that was."""
        aim = f"""e.textContent.includes({json.dumps(words)}) && e.ariaDisabled !== 'true' &&
            (e.scrollIntoView({{block: 'nearest'}}), e.getBoundingClientRect().toJSON())"""
        self.wait(lambda: any(self.each(selector, aim)), f"{words} in {selector} to be clickable")
        box = next(filter(None, self.each(selector, aim)))
        point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.click_at(*point)
        return point

    def press(self, key, held=False):
        code = KEY_CODES.get(key) or ord(key.upper())
        text = {"Enter": "\r"}.get(key, "" if key in KEY_CODES else key)
        event = {"key": key, "windowsVirtualKeyCode": code}
        self.call("Input.dispatchKeyEvent", type="keyDown", text=text, autoRepeat=held, **event)
        self.call("Input.dispatchKeyEvent", type="keyUp", **event)

    def type(self, text):
        """In place of what the focused field holds."""
        self.evaluate("document.activeElement.select()")
        self.call("Input.insertText", text=text)
