"""One run as a page that needs no server, no script and no other file."""

import base64
import contextlib
import heapq
import html
import sys
from datetime import datetime, timezone
from itertools import groupby
from operator import itemgetter

from . import Json
from .broker import Refused
from .frames import Frames, media_type
from .run import Run
from .settings import Settings
from .words import count

POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'; base-uri 'none'"
MAX_OUTPUT = 16 << 20


class Markup(str):
    """Any other text is escaped."""


def tag(name: str, *children: str, kind: str = "") -> Markup:
    inner = "".join(one if isinstance(one, Markup) else html.escape(one) for one in children)
    attribute = f' class="{html.escape(kind)}"' if kind else ""
    return Markup(f"<{name}{attribute}>{inner}</{name}>")


def clock(milliseconds: int, form: str = "%H:%M:%S") -> str:
    return datetime.fromtimestamp(milliseconds / 1000, timezone.utc).strftime(form)


def section(title: str, *children: str) -> Markup:
    return tag("section", tag("h2", title), *children)


def picture(frames: Frames, index: int) -> Markup:
    image = frames.read(index)
    source = f"data:{media_type(image)};base64,{base64.b64encode(image).decode()}"
    return Markup(f'<img alt="Frame {index + 1}" loading="lazy" src="{source}">')


def host_item(entry: Json, state: str, tone: str) -> Markup:
    parts = [tag("span", state, kind=f"badge {tone}"), " ", tag("bdi", entry["host"]), " "]
    parts.append(tag("span", entry["why"], kind="quiet"))
    if entry.get("option"):
        opening = "As an option of a run: " if entry["advice"] else "To allow it: "
        other = [" or, for plain HTTP, ", tag("code", entry["plain"])] if entry["plain"] else []
        parts += [
            tag("p", opening, tag("code", entry["option"]), *other),
            tag("p", entry["advice"]),
        ]
    return tag("li", *parts)


def hosts_section(hosts: Json) -> Markup:
    tones = {"blocked": "bad", "unreachable": "warn", "allowed": "good"}
    items = [host_item(one, state, tones[state]) for state in tones for one in hosts[state]]
    listed = tag("ul", *items, kind="hosts") if items else tag("p", "None.", kind="quiet")
    own = f"The browser's own, which were blocked: {', '.join(hosts['background'])}"
    return section("Hosts", listed, tag("p", own if hosts["background"] else "", kind="quiet"))


def timeline_section(rows: list[Json], frames: Frames) -> Markup:
    def item(row: Json) -> Markup:
        body = picture(frames, row["frame"]) if "frame" in row else row["text"]
        return tag(
            "li", tag("time", clock(row["time"])), tag("span", body), kind=row.get("tone", "")
        )

    shots = (
        {"time": time, "frame": index, "noise": False} for index, time in enumerate(frames.times)
    )
    items = []
    merged = heapq.merge(rows, shots, key=itemgetter("time"))
    for is_noise, group in groupby(merged, itemgetter("noise")):
        listed = [*map(item, group)]
        if is_noise:
            title = tag("summary", count(len(listed), "routine event"))
            listed = [tag("li", tag("details", title, tag("ol", *listed)), kind="fold")]
        items += listed
    return section("Timeline (UTC)", tag("ol", *items, kind="timeline"))


def render(name: str, view: Json, frames: Frames, style: str) -> str:
    about, ending, state, files = (view[key] for key in ("about", "ending", "state", "files"))
    started = clock(about["started"], "%Y-%m-%d %H:%M:%S UTC")
    facts = [about["profile"], f"attempt {about['attempt']}", started, about["labels"]]
    meters = [tag("div", tag("dt", one["name"]), tag("dd", one["text"])) for one in view["meters"]]
    suspects = [host_item(entry, "not reached", "bad") for entry in ending["suspects"]]
    last = [picture(frames, len(frames.times) - 1)] if frames.times else []
    body = [
        tag("h1", name, " ", tag("span", state["word"], kind=f"badge {state['tone']}")),
        tag("p", f"Task: {about['task']}" if about["task"] else tag("code", about["command"])),
        tag("p", " · ".join(filter(None, facts)), kind="quiet"),
        tag(
            "section",
            tag("h2", ending["headline"]),
            tag("ul", *suspects, kind="hosts"),
            *(tag("p", note) for note in ending["notes"]),
            kind=f"ending {ending['tone']}",
        ),
        section("The last frame", *last, tag("p", frames.note)) if last or frames.note else "",
        tag("section", tag("dl", *meters, kind="meters")),
        hosts_section(view["hosts"]),
        section(
            "Files",
            tag("table", *(tag("tr", *(tag("td", cell) for cell in row)) for row in files["rows"])),
            *(tag("p", note, kind="quiet") for note in files["notes"]),
        ),
        section("Output", tag("pre", view["output"] or "The run printed nothing.")),
        timeline_section(view["rows"], frames),
    ]
    return (
        '<!doctype html>\n<html lang="en" class="export">\n<meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{POLICY}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"{tag('title', f'Paddock run {name}')}\n<style>{style}</style>\n{tag('body', *body)}\n"
    )


async def export(settings: Settings) -> str:
    name, rows, output, view = settings.only_run, [], "", dict[str, object]()
    with contextlib.closing(Run(settings, name, 0, MAX_OUTPUT)) as run:
        await run.read_record()
        if not run.result["reason"]:
            raise Refused(f"the run {name} is under way; `paddock wait {name}` waits for its end")
        while not run.is_finished:
            part = await run.look()
            rows += part["rows"]
            output += part["output"]
            view = part | {"rows": rows, "output": output}
        if run.frames_failure:
            raise run.frames_failure
        if run.result.get("recording", {}).get("file") and not run.frames.times:
            print(f"paddock: the page has no frames. {run.frames.note}", file=sys.stderr)
        return render(name, view, run.frames, settings.page["content.css"])
