"""Follows one attempt of a run, for one viewer."""

import asyncio
import codecs
import json
import os
import re
from typing import IO

from . import DAMAGED, Json
from .broker import Refused
from .frames import Frames, open_frames
from .hosts import describe_hosts
from .questions import make_card
from .settings import Settings
from .summary import describe_ending, describe_files, describe_run
from .summary import final_meters, live_meters, state_of_ended
from .timeline import Timeline
from .words import instant, one_line, size, visible

COLOURS = re.compile("\x1b\\[[0-9;]*m")
STATUS_TIMEOUT_S = 2
MAX_EVENTS_READ = 4 << 20


class Output:
    """The end of a log, and then what is added to it."""

    def __init__(self, limit: int) -> None:
        self.limit, self.offset = limit, 0
        self.decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def read(self, log: IO[bytes], is_whole: bool) -> str:
        end, notice = os.fstat(log.fileno()).st_size, ""
        if end - self.offset > self.limit:
            skipped, self.offset = end - self.limit - self.offset, end - self.limit
            notice = f"\n[paddock: {size(skipped)} are not shown here; `paddock logs` has them]\n"
        data = os.pread(log.fileno(), max(end - self.offset, 0), self.offset)
        self.offset += len(data)
        text = COLOURS.sub("", self.decoder.decode(data, is_whole))
        return notice + visible(re.sub("\r*\n|\r", "\n", text))


def state_of_live(status: Json) -> Json:
    for applies, word, tone in [
        (status.get("ending"), "ending", ""),
        (status["paused"], "paused", "warn"),
        (status["taken_over"], "taken over", "warn"),
        (status["approvals"], "waiting", "warn"),
    ]:
        if applies:
            return {"word": word, "tone": tone}
    return {"word": "running", "tone": "live"}


class Run:
    """`attempt` is 0 for the last."""

    def __init__(self, settings: Settings, name: str, attempt: int, max_output: int) -> None:
        self.settings, self.name, self.attempt = settings, name, attempt
        self.result: Json = {}
        self.profile: Json = {}
        self.network: Json = {"allowed": [], "blocked": [], "unreachable": []}
        self.last_action: Json = {}
        self.copies: list[Json] = []
        self.timeline, self.output = Timeline(), Output(max_output)
        self.files: dict[str, IO[bytes] | None] = {}
        self.events_offset = 0
        self.asking: asyncio.Task[Json] | None = None
        self.frames = Frames("")
        self.frames_failure: Refused | None = None
        self.is_finished = False

    def close(self) -> None:
        for file in filter(None, self.files.values()):
            file.close()
        self.frames.close()
        if self.asking:
            self.asking.cancel()

    async def read_record(self) -> None:
        """The result is written before running.json goes, so one of these looks finds a file."""
        for name in ("result.json", "running.json", "result.json"):
            found = await self.settings.broker.read_json("file", self.name, name, self.attempt)
            if found:
                self.result, self.attempt = found, found["attempt"]
                return
        raise Refused(f"the run {self.name} has no record")

    async def open_files(self) -> None:
        for name in ("events.jsonl", "output.log", "output.tail"):
            if not self.files.get(name):
                self.files[name] = await self.settings.broker.open(
                    "file", self.name, name, self.attempt
                )

    async def ask_status(self) -> Json | None:
        """A supervisor that is slow to answer is not asked a second time."""
        asking = self.asking or asyncio.create_task(
            self.settings.broker.read_json("status", self.name)
        )
        self.asking = asking
        await asyncio.wait([asking], timeout=STATUS_TIMEOUT_S)
        if not asking.done():
            return None
        self.asking = None
        try:
            status = asking.result()
        except Refused:
            return None
        return status if status.get("attempt", self.attempt) == self.attempt else None

    def read_events(self) -> tuple[list[Json], bool]:
        """Returns the new rows, and whether there may be more."""
        file = self.files["events.jsonl"]
        data = os.pread(file.fileno(), MAX_EVENTS_READ, self.events_offset) if file else b""
        whole = data[: data.rfind(b"\n") + 1]
        self.events_offset += len(whole)
        rows = [self.timeline.row(self.take_event(line)) for line in whole.splitlines()]
        return rows, bool(whole) and len(data) == MAX_EVENTS_READ

    def take_event(self, line: bytes) -> Json:
        try:
            event: Json = json.loads(line)
            kind = event["type"]
        except DAMAGED:
            return {"damaged line": line.decode(errors="replace")}
        if kind == "start":
            self.profile = event["profile"]
        elif kind == "action":
            self.last_action = event
        elif kind == "copy":
            self.copies.append(event)
        elif kind in self.network:
            self.network[kind].append(event)
        return event

    def note_on_commands(self) -> str:
        if self.result["command"]:
            return ""
        return "What a command in an open sandbox prints goes only to its caller."

    def task(self) -> str:
        """The bundled agent's command says nothing of what it does."""
        is_of_agent = any("paddock-agent" in word for word in self.result["command"])
        return one_line(self.profile.get("agent", {}).get("task", "")) if is_of_agent else ""

    def describe_live(self, status: Json) -> Json:
        may_answer = not self.settings.is_submitter or status.get("submitter_may_approve", False)
        tail = self.files["output.tail"]
        is_log_full = tail and os.fstat(tail.fileno()).st_size
        return {
            "state": state_of_live(status),
            "live": {
                "has_screen": bool(status["profile"].get("display")),
                "is_paused": status["paused"],
                "is_taken_over": status["taken_over"],
                "is_ending": status.get("ending", False),
                "may_take_over": may_answer,
                "frames": status.get("frames", 0),
            },
            "is_silent": False,
            "cards": [make_card(one, self.name, may_answer) for one in status["approvals"]],
            "meters": live_meters(status),
            "limits": [one_line(limit["detail"]) for limit in status["limits_hit"]],
            "output_note": (
                "The log is at its limit. Its last part appears when the run ends."
                if is_log_full
                else self.note_on_commands()
            ),
        }

    async def describe_ended(self, hosts: Json) -> Json:
        try:
            self.frames = await open_frames(self.settings, self.name, self.result, self.profile)
        except Refused as refusal:
            self.frames_failure = refusal
            self.frames = Frames(f"The frames cannot be shown: {one_line(refusal)}.")
        times, action = self.frames.times, self.last_action
        if action and times and instant(action["time"]) > times[-1]:
            self.frames.note = f"After the last frame came: {one_line(action['text'])}"
        return {
            "state": state_of_ended(self.result),
            "live": None,
            "is_silent": False,
            "cards": [],
            "meters": final_meters(self.result, self.profile),
            "limits": [],
            "output_note": self.note_on_commands(),
            "ending": describe_ending(self.result, hosts),
            "frames": {"times": self.frames.times, "note": self.frames.note},
        }

    async def look(self) -> Json:
        """What the page shows. Its "rows" and "output" are what is new since the last look."""
        if self.is_finished:
            return {}
        if not self.result:
            await self.read_record()
        status = None if self.result["reason"] else await self.ask_status()
        if not status and not self.result["reason"]:
            await self.read_record()
        await self.open_files()
        rows, has_more = self.read_events()
        self.is_finished = bool(self.result["reason"]) and not has_more
        network = self.result["network"] if self.is_finished else self.network
        hosts, log = describe_hosts(network, self.result, self.profile), self.files["output.log"]
        view = {
            "about": describe_run(self.result) | {"task": self.task()},
            "hosts": hosts,
            "files": describe_files(self.result, self.copies),
            "rows": rows,
            "output": self.output.read(log, self.is_finished) if log else "",
        }
        if self.is_finished:
            return view | await self.describe_ended(hosts)
        if status:
            return view | self.describe_live(status)
        return view | {"is_silent": bool(self.asking)}
