"""The console on a host with 500 live runs and 100,000 old ones, against one that has few."""

import contextlib
import json
import os
import resource
import subprocess
import time

from bench_scale import RUN, copy_record, idle_run
from measure import PADDOCK, interleave, report
from viewer import Console, Tab, open_browser

ASK = 'while read line; do curl -s -d "May I?" $PADDOCK_ASK_URL >/dev/null; done'
EVENTS = "for n in $(seq {}); do /bin/true $n; done"
# Each returns the milliseconds that the page took.
OPEN = """await page.goto("about:blank");
    const began = performance.now();
    await page.goto($[0]);
    await page.waitForFunction((one) => document.querySelector(one), $[1]);
    await page.evaluate(() => new Promise(requestAnimationFrame));
    return performance.now() - began"""
FILTER = """return page.evaluate(async () => {
    const began = performance.now(), filter = document.querySelector("#filter");
    for (const text of ["old-1", ""]) {
        filter.value = text;
        filter.dispatchEvent(new Event("input"));
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    }
    return (performance.now() - began) / 2;
})"""


class Site:
    """A state directory, with its console and a run that asks when it is told to."""

    def __init__(self, stack, state, tab, live, old, events):
        os.environ["PADDOCK_STATE_DIR"] = str(state)
        subprocess.run([*RUN, "true"], check=True)
        copy_record(state, old)
        subprocess.run([*RUN, "--id=long", "sh", "-c", EVENTS.format(events)], check=True)
        for _ in range(live - 1):
            stack.enter_context(idle_run())
        command = [*RUN, "--id=asker", "--timeout=1h", "--allow=a.test", "sh", "-c", ASK]
        self.asker = stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE))
        self.console = Console(
            subprocess.Popen([PADDOCK, "watch"], stdout=subprocess.PIPE, text=True)
        )
        stack.callback(self.console.process.terminate)
        self.tab, self.state = tab, state

    def open(self, tail, selector):
        return self.tab.do(OPEN, self.console.url + tail, selector)

    def filter(self):
        self.open("", "#recent li")
        return self.tab.do(FILTER)

    def ask(self):
        self.open("", "#recent li")
        began = time.perf_counter()
        os.write(self.asker.stdin.fileno(), b"\n")
        self.tab.do("await page.waitForFunction(() => document.querySelector('.card'))")
        [question] = json.loads((self.state / "runs/asker/approvals.json").read_text())
        assert self.console.request(f"/deny/{question['id']}?run=asker").status == 200
        return (time.perf_counter() - began) * 1000


MEASURES = {
    "The console lists the live runs": lambda site: site.open("", "#running li"),
    "It lists the recent runs": lambda site: site.open("", "#recent li"),
    "It filters the list": Site.filter,
    "It shows a new question, and passes on the answer": Site.ask,
    "It opens a live run": lambda site: site.open("/asker", "#meters div"),
    "It opens a run of 10 or 10,000 events": lambda site: site.open("/long", "#ending h2"),
}


def run(folder):
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
    with contextlib.ExitStack() as stack:
        tab = Tab(stack.enter_context(open_browser(folder)))
        sites = {
            "1 live, 10 old": Site(stack, folder / "few", tab, 1, 10, 10),
            "500 live, 100,000 old": Site(stack, folder / "many", tab, 500, 100000, 10000),
        }
        for title, measure in MEASURES.items():
            cases = {name: lambda site=site: measure(site) for name, site in sites.items()}
            report(title, "ms", interleave(cases, 7), "1 live, 10 old")
