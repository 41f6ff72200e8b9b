"""Follows the list of runs, for one viewer."""

import asyncio
import contextlib
import json
import time
from collections.abc import Iterator
from operator import itemgetter

from . import DAMAGED, Json
from .broker import Refused
from .questions import make_card
from .settings import Settings
from .summary import describe_run, name_of, state_of_ended
from .words import duration, instant, one_line

MAX_RECENT, MAX_COMMAND = 200, 120
FIRST_SEARCH_S, STATUS_TIMEOUT_S = 0.3, 2
# A search for ended runs is followed by a rest of this many times its length.
REST_FACTOR = 4


def pairs_in(listing: bytes) -> Iterator[tuple[bytes, bytes]]:
    texts = iter(listing.split(b"\0"))
    return zip(texts, texts)


class Runs:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.recent: dict[str, Json] = {}
        self.damaged: set[bytes] = set()
        self.searched_from, self.next_search = 0, 0.0
        self.search: asyncio.Task[None] | None = None
        self.may_answer: dict[tuple[str, int], bool] = {}

    def close(self) -> None:
        if self.search:
            self.search.cancel()

    def row(self, result: Json, state: Json) -> Json:
        name = one_line(name_of(result, self.settings.is_submitter))
        return {"name": name, "state": state, **describe_run(result, MAX_COMMAND)}

    async def search_recent(self) -> None:
        """Only the first search reads old results. It takes long on a host with many."""
        began, now = time.monotonic(), int(time.time())
        listing = await self.settings.broker.read("recent", number=self.searched_from)
        for text, _ in pairs_in(listing):
            try:
                result = json.loads(text)
                row = self.row(result, state_of_ended(result))
                row |= {"ended": instant(result["ended"]), "took": duration(result["duration_ms"])}
                self.recent[row["name"]] = row
            except DAMAGED:
                self.damaged.add(text[:200])
        newest = sorted(self.recent.values(), key=itemgetter("ended"), reverse=True)[:MAX_RECENT]
        self.recent = {row["name"]: row for row in newest}
        self.searched_from = now - 1
        self.next_search = time.monotonic() + REST_FACTOR * (time.monotonic() - began)

    async def can_answer(self, row: Json) -> bool:
        key = row["name"], row["started"]
        if self.settings.is_submitter and key not in self.may_answer:
            with contextlib.suppress(Refused, TimeoutError):
                asking = self.settings.broker.read_json("status", row["name"])
                status = await asyncio.wait_for(asking, STATUS_TIMEOUT_S)
                self.may_answer[key] = status.get("submitter_may_approve", False)
        return self.may_answer.get(key, not self.settings.is_submitter)

    async def describe_live(self, result: Json, questions: list[Json]) -> tuple[Json, list[Json]]:
        state = {"word": "running" if "network" in result else "starting", "tone": "live"}
        if questions or result.get("paused"):
            state = {"word": "waiting" if questions else "paused", "tone": "warn"}
        row = self.row(result, state)
        may_answer = bool(questions) and await self.can_answer(row)
        return row, [make_card(question, row["name"], may_answer) for question in questions]

    async def look(self) -> Json:
        if not self.search and time.monotonic() >= self.next_search:
            self.search = asyncio.create_task(self.search_recent())
        live, cards = [], []
        for text, questions in pairs_in(await self.settings.broker.read("live")):
            try:
                row, more = await self.describe_live(
                    json.loads(text), json.loads(questions or "[]")
                )
                live.append(row)
                cards += more
            except DAMAGED:
                self.damaged.add(text[:200])
        if search := self.search:
            await asyncio.wait([search], timeout=FIRST_SEARCH_S)
            if search.done():
                self.search = None
                search.result()
        live.sort(key=lambda row: (row["state"]["word"] != "waiting", -row["started"]))
        names = {row["name"] for row in live}
        recent = [row for row in self.recent.values() if row["name"] not in names]
        return {
            "cards": sorted(cards, key=itemgetter("asked")),
            "running": live,
            "recent": recent if self.searched_from else None,
            "damaged": len(self.damaged),
        }
