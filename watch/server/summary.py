"""What a run is, what it has used, and why it ended."""

import re
from posixpath import basename

from . import Json
from .words import command, count, dollars, duration, instant, one_line, size

# The badge of each reason, and the sentence that the result's detail follows.
ENDINGS = {
    "signaled": ("failed", "A signal killed the command"),
    "timeout": ("timed out", "It ran out of time"),
    "oom": ("out of memory", "It used more memory than its limit"),
    "budget": ("over budget", "Its next call to a model would have passed the budget"),
    "denied": ("denied", "A step that needed a person was refused"),
    "outputs_rejected": ("files rejected", "Its files did not pass the output rules"),
    "stopped": ("stopped", "It was stopped from outside"),
    "crashed": ("crashed", "Paddock itself was killed during the run"),
    "error": ("error", "Paddock could not go on"),
}
# The remarks on hosts, frames and spending, which have places of their own.
SHOWN_ELSEWHERE = re.compile(r"blocked |could not reach |kept \d+ frames?$|\d+ turns?, [^(]*$")
FILE_STATES = {"promoted": "published", "checked": "passed its checks, and was not published"}


def state_of_ended(result: Json) -> Json:
    if result["reason"] == "exited":
        code = result["exit_code"]
        return {
            "word": f"failed ({code})" if code else "succeeded",
            "tone": "bad" if code else "good",
        }
    word = ENDINGS.get(result["reason"], (result["reason"],))[0]
    return {"word": one_line(word), "tone": "" if word == "stopped" else "bad"}


def name_of(result: Json, is_submitter: bool) -> str:
    """Each submitter has ids of their own, so root needs the uid too."""
    has_uid = "submitter" in result and not is_submitter
    return str(f"{result['id']}@{result['submitter']}" if has_uid else result["id"])


def describe_run(result: Json, limit: int = 2000) -> Json:
    labels = [f"{key}={value}" for key, value in result.get("labels", {}).items()]
    return {
        "command": command(result["command"], limit) or "an open sandbox",
        "profile": one_line(basename(result["profile"]))
        if result["profile"] != "-"
        else "from input",
        "labels": one_line(" ".join(labels), limit),
        "started": instant(result["started"]),
        "attempt": result["attempt"],
    }


def sentence(text: object) -> str:
    line = one_line(text)
    return line[:1].upper() + line[1:] + ("" if line.endswith(".") else ".")


def describe_ending(result: Json, hosts: Json) -> Json:
    reason, detail, code = result["reason"], result["detail"], result["exit_code"]
    if reason != "exited":
        headline = f"{ENDINGS.get(reason, ('', reason))[1]}: {detail}"
    elif detail != f"status {code}":
        headline = f"{'It failed' if code else 'It succeeded'}: {detail}"
    else:
        headline = f"The command {'failed' if code else 'succeeded'}, with exit status {code}"
    remarks = [one for one in result.get("remarks", []) if not SHOWN_ELSEWHERE.match(one)]
    if "remarks" not in result:
        remarks = [limit["detail"] for limit in result["limits_hit"]]
    notes = [*map(sentence, remarks)]
    summary = result["summary"] if isinstance(result.get("summary"), dict) else {}
    if summary.get("message"):
        notes.append(f"The payload's last words: “{one_line(summary['message'])}”")
    if summary.get("failed_checks"):
        notes.append(f"It reports that these checks failed: {one_line(summary['failed_checks'])}")
    return {
        "headline": sentence(headline),
        "tone": state_of_ended(result)["tone"],
        "notes": notes,
        "suspects": [] if result["ok"] else (hosts["blocked"] + hosts["unreachable"])[:3],
    }


def meter(name: str, text: str, value: float, ceiling: float | None, ceiling_text: str) -> Json:
    if ceiling is None:
        return {"name": name, "text": text}
    return {"name": name, "text": f"{text} of {ceiling_text}", "part": value / (ceiling or 1)}


def spending_meters(api: Json, profile: Json) -> list[Json]:
    budget, tokens = profile.get("budget", {}), api["input_tokens"] + api["output_tokens"]
    if not (budget or api["turns"] or tokens):
        return []
    turns, most_tokens, usd = (budget.get(key) for key in ("turns", "tokens", "usd"))
    meters = [
        meter("Turns", f"{api['turns']:,}", api["turns"], turns, f"{turns or 0:,}"),
        meter("Tokens", f"{tokens:,}", tokens, most_tokens, f"{most_tokens or 0:,}"),
    ]
    if not api["usd"] and not budget.get("prices") and usd is None:
        return [*meters, {"name": "Cost", "text": "no prices are set"}]
    return [*meters, meter("Cost", dollars(api["usd"]), api["usd"], usd, dollars(usd or 0))]


def live_meters(status: Json) -> list[Json]:
    limits, left, memory = status["profile"]["limits"], status["left_ms"], status["memory"]
    time = "Time left, on hold" if status.get("clock_held") else "Time left"
    return [
        {"name": time, "text": duration(left), "part": left / 1000 / limits["time"]},
        meter("Memory", size(memory), memory, limits["memory"], size(limits["memory"])),
        *spending_meters(status["api"], status["profile"]),
    ]


def final_meters(result: Json, profile: Json) -> list[Json]:
    peak, ceiling = result["usage"]["memory_peak"], profile.get("limits", {}).get("memory")
    usage = [
        meter("Peak memory", size(peak), peak, ceiling, size(ceiling or 0)),
        {"name": "CPU time", "text": duration(result["usage"]["cpu_ms"])},
    ]
    return [
        {"name": "Duration", "text": duration(result["duration_ms"])},
        *([] if result["reason"] == "crashed" else usage),
        *spending_meters(result["api"], profile),
    ]


def describe_files(result: Json, copies: list[Json]) -> Json:
    rows = [
        [one["path"], size(one["size"]), f"copy {one['direction']}: {one['status']}"]
        for one in copies
    ]
    for one in result["outputs"]:
        state = FILE_STATES.get(one["status"], one["status"])
        rows.append([one["path"], size(one["size"]), f"{state}: {one['why']}".removesuffix(": ")])
    places = [
        ("Published in", result["out_dir"]),
        ("Unchecked debug files are in", result["debug_dir"]),
    ]
    notes = [f"{words} {one_line(folder)}" for words, folder in places if folder]
    if not result["reason"]:
        notes.append("The files in /downloads are listed when the run ends.")
    elif not rows:
        notes.append("The run left no file in /downloads.")
    if len(rows) > 1000:
        notes.append(f"`paddock inspect` lists {count(len(rows) - 1000, 'more file')}.")
    return {"rows": [[*map(one_line, row)] for row in rows[:1000]], "notes": notes}
