"""A person at the console, in a real browser.

CONSOLE_BROWSER=firefox chooses that browser. With CONSOLE_PICTURES=DIR, `Tab.check_layout` also
saves each screen there.
"""

import contextlib
import http.client
import itertools
import json
import os
import subprocess
import time

import pytest

from harness import REPO, wait_until

BROWSER = os.environ.get("CONSOLE_BROWSER", "chromium")
IS_IN_VIEW = """element => {
    const { left, top, right, bottom } = element.getBoundingClientRect();
    const points = [[left + 3, top + 3], [right - 3, bottom - 3]];
    return points.every((point) => element.contains(document.elementFromPoint(...point)));
}"""
OVERFLOWS = """[...document.querySelectorAll("html, main, .column, .card, .details")]
    .filter((one) => one.scrollWidth > one.clientWidth + 1)
    .map((one) => one.className || one.tagName)"""


class Console:
    """A `paddock watch`."""

    def __init__(self, process):
        self.process, self.url = process, process.stdout.readline().strip()
        assert self.url, process.stderr.read()
        self.origin, self.token = self.url.split("/#")

    def request(self, path, method="POST", **headers):
        connection = http.client.HTTPConnection(self.origin.removeprefix("http://"))
        connection.request(method, path, headers={"X-Token": self.token, **headers})
        return connection.getresponse()


class Tab:
    numbers = itertools.count()

    def __init__(self, browser):
        self.browser, self.number = browser, next(self.numbers)

    def do(self, code, *given):
        """Runs Playwright code, in which `$` is the list of what is given."""
        call = {"tab": self.number, "code": code, "given": given}
        print(json.dumps(call), file=self.browser.stdin, flush=True)
        reply = json.loads(self.browser.stdout.readline())
        assert "error" not in reply and not reply["errors"], reply
        return reply.get("value")

    def evaluate(self, expression):
        return self.do("return page.evaluate($[0])", expression)

    def text(self, selector="body"):
        return "\n".join(self.do("return page.locator($[0]).allInnerTexts()", selector))

    def see(self, words, selector="body"):
        def is_there():
            # The page may be loading.
            with contextlib.suppress(AssertionError):
                return words in self.text(selector)

        with contextlib.suppress(AssertionError):
            wait_until(is_there)
        assert words in self.text(selector)
        return self

    def press(self, name, selector="body"):
        """Playwright waits for a button that is aria-disabled."""
        code = "await page.locator($[1]).getByRole('button', {name: $[0], exact: true}).click()"
        self.do(code, name, selector)

    def key(self, *keys):
        self.do("for (const key of $) await page.keyboard.press(key)", *keys)

    def focused(self):
        return self.evaluate("document.activeElement.ariaLabel ?? document.activeElement.innerText")

    def tab_to(self, words):
        for _ in range(40):
            self.key("Tab")
            if self.focused().startswith(words):
                return
        pytest.fail(f"the Tab key never reaches {words}")

    def is_in_view(self, selector):
        return self.do(f"return page.locator($[0]).evaluate({IS_IN_VIEW})", selector)

    def colour(self, selector, x=0.5, y=0.5):
        """Of a point of an image."""
        read = """async (image, [x, y]) => {
            await image.decode();
            const canvas = new OffscreenCanvas(image.naturalWidth, image.naturalHeight);
            const context = canvas.getContext("2d");
            context.drawImage(image, 0, 0);
            return [...context.getImageData(x * canvas.width, y * canvas.height, 1, 1).data];
        }"""
        code = f"return page.locator($[0]).first().evaluate({read}, [$[1], $[2]]).catch(() => [])"
        return name_colour(self.do(code, selector, x, y)[:3])

    def check_layout(self, name, *in_view):
        """At a phone's width and a desk's, nothing sticks out, and these elements can be seen."""
        for width, height, scheme in [(390, 740, "dark"), (1440, 800, "light")]:
            self.do("await page.setViewportSize({width: $[0], height: $[1]})", width, height)
            if folder := os.environ.get("CONSOLE_PICTURES"):
                self.do("await page.emulateMedia({colorScheme: $[0]})", scheme)
                time.sleep(0.4)
                self.do("await page.screenshot({path: $[0]})", f"{folder}/{name}-{width}.png")
            assert not self.evaluate(OVERFLOWS)
            assert not [selector for selector in in_view if not self.is_in_view(selector)]

    def close(self):
        self.do("await page.close()")


def name_colour(rgb):
    """JPEG does not keep a colour exactly."""
    names = {"100": "red", "010": "green", "001": "blue", "000": "black", "111": "white"}
    return names.get("".join(str(int(part > 100)) for part in rgb))


def open_browser(home):
    return subprocess.Popen(
        ["node", REPO / "tests/clients/viewer.js", BROWSER],
        env={"PATH": os.environ["PATH"], "HOME": home},
        **{"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True},
    )


@pytest.fixture(scope="module")
def persons_browser(tmp_path_factory):
    with open_browser(tmp_path_factory.mktemp("viewer")) as process:
        assert ("Firefox" in Tab(process).evaluate("navigator.userAgent")) == (BROWSER == "firefox")
        yield process


@pytest.fixture
def visit(persons_browser):
    """Opens a tab at an address."""
    tabs = []

    def opened(url):
        tabs.append(Tab(persons_browser))
        tabs[-1].do("await page.goto($[0])", url)
        return tabs[-1]

    yield opened
    for tab in tabs:
        tab.close()


@pytest.fixture
def watch(paddock):
    return lambda *words: Console(paddock.spawn("watch", *words))
