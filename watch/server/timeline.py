"""Turns a run's events into sentences."""

import json
import re
from collections.abc import Callable
from posixpath import basename

from . import DAMAGED, Json
from .hosts import why_in_words
from .words import command, count, dollars, duration, instant, one_line, site, size

# The first starts a browser, perhaps through a script. The others are what a browser, a screen or
# Paddock starts for itself.
BROWSER = re.compile(r"(google-)?chrom(e|ium)[\w-]*|headless.shell|firefox(-esr|-bin)?")
HELPER = re.compile(
    r"exe|chrome_crashpad_handler|crashhelper|glxtest|Xvfb|xkbcomp|x11vnc|xdg-\w+|dbus-[\w-]+"
)
SCRIPT_OF_HELPER = re.compile(r"/tmp/\.X11-unix|Xvfb :0|/xkbcomp|x11vnc -display :0")
LAUNCHERS_TOOLS = {"uname", "grep", "expr", "findmnt", "tr", "ls", "readlink", "dirname", "stat"}
LAUNCH_MS = 2000


def describe_call(event: Json) -> str:
    if event.get("refused"):
        return f"Refused a call to {event['host']}{event['path']}: {event['refused']}"
    tokens = event["input_tokens"] + event["output_tokens"]
    figures = [f"status {event['status']}"] * (event["status"] != 200)
    figures += [count(tokens, "token")] * bool(tokens) + [dollars(event["usd"])] * bool(
        event["usd"]
    )
    subject = f"the model {event['model']}" if event.get("model") else event["host"] + event["path"]
    return f"Called {subject}" + (f": {', '.join(figures)}" if figures else "")


def describe_blocked(event: Json) -> str:
    verb = "Blocked" if event["type"] == "blocked" else "Could not reach"
    return f"{verb} {site(event)}: {why_in_words(event)}"


def shorten_question(event: Json, limit: int) -> str:
    is_multipart = event.get("content_type", "").lower().startswith("multipart/")
    summary = event["summary"]
    return one_line(summary.partition(": ")[0] if is_multipart else summary, limit)


def describe_change(event: Json) -> str:
    parts = [f"{word} {', '.join(event[word])}" for word in ("allow", "deny") if event[word]]
    return f"Network rules changed by {event['by']}: {'; '.join(parts + ['off'] * event['off'])}"


def describe_end(event: Json) -> str:
    lacking = [f"{number:,} {kind}" for kind, number in event.get("dropped", {}).items()]
    caveat = f". The record lacks these events: {', '.join(lacking)}" if lacking else ""
    return f"Ended after {duration(event['duration_ms'])}: {event['detail']}{caveat}"


def describe_give_back(event: Json) -> str:
    how = "ended, as its viewer left" if event.get("left") else "given back"
    return f"Control {how} ({event['by']})"


SENTENCES: dict[str, Callable[[Json], str]] = {
    "start": lambda e: "Started" + (f", attempt {e['attempt']}" if e["attempt"] > 1 else ""),
    "exec": lambda e: f"Ran {command(e['arguments'] or [e['path']], 300)}",
    "exec_end": lambda e: f"{e['path']} ended with status {e['exit_code']}. {e['detail']}".strip(),
    "action": lambda e: f"Browser: {e['text']}",
    "allowed": lambda e: f"{'Reached' if e['port'] else 'Looked up'} {site(e)}",
    "blocked": describe_blocked,
    "unreachable": describe_blocked,
    "api_call": describe_call,
    "key_renewal": lambda e: f"The key of {e['host']} was {'' if e['ok'] else 'not '}renewed",
    "question": lambda e: f"Asked: {shorten_question(e, 500)}",
    "decision": lambda e: (
        f"{'Approved' if e['approved'] else 'Refused'} by {e['by']}: {shorten_question(e, 120)}"
    ),
    "pause": lambda e: f"Paused by {e['by']}",
    "resume": lambda e: f"Resumed by {e['by']}",
    "take_over": lambda e: f"Taken over by {e['by']}",
    "give_back": describe_give_back,
    "close": lambda e: f"Closed by {e['by']}",
    "copy": lambda e: f"Copy {e['direction']} of {e['path']}, {size(e['size'])}: {e['status']}",
    "network": describe_change,
    "limit": lambda e: f"Limit: {e['detail']}",
    "file": lambda e: f"File {e['path']}, {size(e['size'])}: {e['why'] or 'published'}",
    "stop": lambda e: f"Told to stop: {e['detail']}",
    "end": describe_end,
}


def tone_of(event: Json) -> str:
    kind = event["type"]
    if kind == "decision":
        return "good" if event["approved"] else "bad"
    if kind == "end":
        return "good" if event["exit_code"] == 0 else "bad"
    if kind in ("blocked", "unreachable", "limit", "stop") or event.get("refused"):
        return "bad"
    return "warn" if kind in ("question", "take_over", "pause") else ""


class Timeline:
    """A payload can name its programs as it likes, so noise is only folded, and never dropped."""

    def __init__(self) -> None:
        self.last_arguments: list[str] | None = None
        self.last_path = ""
        self.launched = 0
        self.last_time = 0

    def row(self, event: Json) -> Json:
        try:
            self.last_time = instant(event["time"])
            text, tone = SENTENCES[event["type"]](event), tone_of(event)
            is_noise = self.is_noise(event)
        except DAMAGED:
            # A later release may have written it.
            fields = {k: v for k, v in event.items() if k not in ("time", "run_id", "previous")}
            text, tone, is_noise = json.dumps(fields, ensure_ascii=False), "", False
        tone = "" if is_noise else tone
        return {"time": self.last_time, "text": one_line(text), "tone": tone, "noise": is_noise}

    def is_noise(self, event: Json) -> bool:
        if event["type"] != "exec":
            return bool(event.get("background"))
        words, name = event["arguments"], basename(event["path"])
        searches_path = words == self.last_arguments and event["path"] != self.last_path
        self.last_arguments, self.last_path = words, event["path"]
        if BROWSER.fullmatch(name):
            self.launched = self.last_time
            return True
        is_of_launcher = name in LAUNCHERS_TOOLS and self.last_time - self.launched < LAUNCH_MS
        is_helper = HELPER.fullmatch(name) or SCRIPT_OF_HELPER.search(" ".join(words))
        return searches_path or is_of_launcher or bool(is_helper)
