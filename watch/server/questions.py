"""Turns a waiting question into a card. gate/http/summary.h says how a request is written."""

import email.message
import json
import re
from collections import Counter
from urllib.parse import parse_qsl, unquote

from . import Json
from .words import count, instant, one_line, visible

CUT = " [cut here; the rest is not shown]"
REQUEST = re.compile(r"(\S+) (\S+)(?: with (\d+) bytes: (.*))?", re.S)
JSON_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*(?:"|\\?$)|\{\}|\[\]|[][{},:]|[^][{},:"]+')
PART = re.compile(
    r'\r\nContent-Disposition: form-data; name="([^"\r\n]*)"(?:; filename="([^"\r\n]*)")?\r\n'
    r"(?:Content-Type: [\w.+/;= -]*\r\n)?\r\n(.*)",
    re.S | re.I,
)
MAX_INDENT = 12

# The title of each kind, and what a refusal does.
KINDS = {
    "request": ("Send this request?", "the client gets status 403"),
    "safety_check": ("Go on despite a safety check?", "the run ends"),
    "question": ("A question from the payload", "the payload is told no"),
    "hand_over": ("The payload asks you to take over", "the run ends"),
    "host": ("Open a site that no rule allows?", "the site stays blocked"),
}


def form_fields(body: str) -> list[list[str]]:
    parts = (field.partition("=") for field in body.split("&"))
    return [[visible(unquote(name)), visible(unquote(value))] for name, _, value in parts]


def with_lines(body: str) -> str:
    """Gives the body its line breaks back. A backslash stays doubled."""
    plain = {"\\x0a": "\n", "\\x0d": "\r", "\\x09": "\t"}
    return re.sub(r"\\\\|\\x0[ad9]", lambda found: plain.get(found[0], found[0]), body)


def multipart_fields(body: str, content_type: str, is_cut: bool) -> list[list[str]] | None:
    """None unless it is just as a browser writes it, since servers differ on anything else."""
    header = email.message.Message()
    header["content-type"] = content_type
    boundary = header.get_boundary()
    first, *parts = f"\r\n{with_lines(body)}".split(f"\r\n--{boundary}")
    if first or not parts or content_type.lower().count("boundary") != 1:
        return None
    if parts[-1] in ("--", "--\r\n") or (is_cut and not PART.fullmatch(parts[-1])):
        parts.pop()
    elif not is_cut:
        return None
    fields = []
    for part in parts:
        found = PART.fullmatch(part)
        if not found or f"--{boundary}" in part:
            return None
        name = found[1] if found[2] is None else f"{found[1]} (the file {found[2]})"
        fields.append([visible(name), visible(found[3].replace("\r\n", "\n"))])
    return fields


def indent_json(body: str) -> str:
    """Works on the text, so that each digit and each repeated name stays as it will be sent."""
    text, depth = "", 0
    for token in JSON_TOKEN.findall(body):
        depth += (token in ("{", "[")) - (token in ("}", "]"))
        new_line = "\n" + "  " * min(depth, MAX_INDENT)
        if token in ("}", "]"):
            text += new_line + token
        else:
            text += token + (new_line if token in ("{", "[", ",") else " " * (token == ":"))
    return visible(text)


def repeated(names: list[str]) -> list[str]:
    return [name for name, times in Counter(names).items() if times > 1]


def repeated_in_json(body: str) -> list[str] | None:
    """None if it is not JSON."""
    found: list[str] = []
    try:
        json.loads(
            body,
            object_pairs_hook=lambda pairs: found.extend(repeated([name for name, _ in pairs])),
            parse_int=str,
        )
    except (ValueError, RecursionError):
        return None
    return found


def describe_body(body: str, content_type: str, is_cut: bool) -> tuple[Json, list[str]]:
    """Also returns the names that occur twice."""
    kind, fields = re.split("[; ]", content_type.lower().replace("\\x09", " "))[0], None
    says_form = kind.endswith("/x-www-form-urlencoded")
    if says_form and not body.startswith("{"):
        fields = form_fields(body)
    elif kind == "multipart/form-data":
        fields = multipart_fields(body, content_type, is_cut)
    if fields is not None:
        return {"fields": fields}, repeated([name for name, _ in fields])
    is_json = says_form or kind.endswith(("/json", "+json"))
    source = body if is_json else with_lines(body).replace("\\\\", "\\")
    twice = repeated_in_json(source) if source.lstrip().startswith(("{", "[")) else None
    if is_json and (twice is not None or is_cut):
        return {"json": indent_json(body)}, twice or []
    if twice is not None:
        tokens = (token.strip() for token in JSON_TOKEN.findall(source))
        return {"json": indent_json("".join(tokens))}, twice
    return {"body": visible(body if is_json else with_lines(body).replace("\r\n", "\n"))}, []


def describe_request(text: str, content_type: str) -> Json:
    is_cut = text.endswith(CUT)
    found = REQUEST.fullmatch(text.removesuffix(CUT))
    if not found:
        return {"text": visible(text)}
    method, address, size, body = found.groups()
    address, _, query = address.partition("?")
    shown, twice = describe_body(body, content_type, is_cut) if body is not None else ({}, [])
    warnings = [f"The request has “{one_line(name, 60)}” more than once." for name in twice[:3]]
    if is_cut:
        warnings.insert(0, "Only the start is shown. The rest would be sent too.")
    pairs = parse_qsl(query, keep_blank_values=True, errors="backslashreplace")
    about_body = [count(int(size), "byte"), content_type.partition(";")[0]] if size else []
    return {
        **shown,
        "target": one_line(f"{method} {address}", 5000),
        "query": [[one_line(name, 5000), one_line(value, 5000)] for name, value in pairs],
        "about_body": one_line(", ".join(filter(None, about_body))),
        "warnings": warnings,
    }


def make_card(question: Json, run: str, may_answer: bool) -> Json:
    kind, text = question["kind"], question["summary"]
    title, refusal = KINDS.get(kind, ("A question", "it is refused"))
    asked, timeout = instant(question["asked"]), question.get("timeout_ms")
    card = {"id": question["id"], "run": run, "kind": kind, "title": title, "refusal": refusal}
    card |= {"asked": asked, "due": timeout and asked + timeout, "may_answer": may_answer}
    card["line"] = one_line(text, 200)
    if kind == "request":
        return card | describe_request(text, question.get("content_type", ""))
    return card | {"text": visible(re.sub("^The payload asks[a-z ]*, in its", "In its", text))}
