"""The hosts that a run reached or was refused, with what would allow each."""

import re

from . import Json
from .words import count, one_line, site, size

ORIGIN = re.compile(r"(http|ws)(s?)://([a-z0-9.-]{1,253}(?::\d{1,5})?)")


def rule_of(entry: Json) -> str:
    remedy: str = entry.get("remedy", "")
    return remedy.removeprefix("--allow ") if remedy.startswith("--allow ") else ""


def why_in_words(entry: Json) -> str:
    if rule_of(entry):
        return "no rule allows it"
    return str(entry.get("remedy") or entry["why"].replace("_", " "))


def advise(rule: str, result: Json, profile: Json) -> str:
    """A job has no options, and cannot widen its base."""
    base = f"the base profile “{result['profile']}”"
    if "submitter" not in result:
        return ""
    if "only" in profile.get("network", {}):
        return (
            f"Add “{rule}” to network.allow in the job. If {base} lacks it, root must add it there."
        )
    return f"Ask root to add “{rule}” to network.allow in {base}. A job cannot widen that list."


def refused_row(entry: Json, result: Json, profile: Json) -> Json:
    rule, times = rule_of(entry), entry.get("count", 1)
    why = entry.get("words") or why_in_words(entry)
    why += f" ({times:,} times)" if times > 1 else ""
    is_lookup = bool(rule) and entry.get("port") == 0
    advice = advise(rule, result, profile) if rule else ""
    if is_lookup:
        why += "; it was only looked up, so its scheme and port are not known"
    if is_lookup and advice:
        advice += (
            f" That allows HTTPS on 443; otherwise write “http://{rule}:PORT” or “{rule}:PORT”."
        )
    return {
        "host": site(entry),
        "why": one_line(why),
        "option": one_line(f"--allow {rule}") if rule else "",
        "plain": one_line(f"--allow http://{rule}") if is_lookup else "",
        "advice": one_line(advice),
    }


def blocked_by_agent(result: Json, profile: Json) -> list[Json]:
    """The bundled agent filters addresses before the gate does, and says so in its summary."""
    summary = result.get("summary") if "agent" in profile else None
    origins = summary.get("blocked") if isinstance(summary, dict) else None
    words = "no rule allows it, so the agent did not go there"
    if "sites" in profile.get("agent", {}):
        words += "; agent.sites must cover it too"
    found = (ORIGIN.fullmatch(str(one)) for one in origins) if isinstance(origins, list) else ()
    return [
        {"host": one[3], "words": words, "remedy": f"--allow {'' if one[2] else 'http://'}{one[3]}"}
        for one in found
        if one
    ]


def describe_hosts(network: Json, result: Json, profile: Json) -> Json:
    """`network` is as in a result."""
    blocked = [entry for entry in network["blocked"] if not entry.get("background")]
    # The agent knows the scheme and the port, which a look-up does not tell.
    by_agent = blocked_by_agent(result, profile)
    named = {entry["host"].partition(":")[0] for entry in by_agent}
    blocked = by_agent + [one for one in blocked if one["port"] or one["host"] not in named]
    allowed = []
    for entry in network["allowed"]:
        traffic = "" if entry["port"] else "only looked up"
        if entry["port"] and "connections" in entry:
            traffic = f"{count(entry['connections'], 'connection')}, {size(entry['bytes_in'])} in"
            traffic += f", {size(entry['bytes_out'])} out"
        allowed.append({"host": site(entry), "why": traffic})
    return {
        "blocked": [refused_row(entry, result, profile) for entry in blocked],
        "unreachable": [refused_row(entry, result, profile) for entry in network["unreachable"]],
        "allowed": allowed,
        "background": sorted({site(one) for one in network["blocked"] if one.get("background")}),
    }
