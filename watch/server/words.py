"""Numbers, times and a payload's text, as a person reads them."""

import re
import shlex
from datetime import datetime

from . import Json

# What would be invisible, or would reorder its neighbours. A joiner is left to emoji and scripts.
HIDDEN = re.compile(
    "[\0-\x08\x0b-\x1f\x7f-\x9f\xad\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069"
    "\ud800-\udfff\ufeff\U000e0000-\U000e007f]"
)


def escape(match: re.Match[str]) -> str:
    code = ord(match[0])
    return f"\\x{code:02x}" if code < 0x80 else f"\\u{code:04x}"


def visible(text: object) -> str:
    """Keeps tabs and lines."""
    return HIDDEN.sub(escape, str(text))


def one_line(text: object, limit: int = 2000) -> str:
    line = re.sub("[\t\n]", escape, visible(text))
    return line if len(line) <= limit else f"{line[:limit]}… ({len(line) - limit} more characters)"


def command(words: list[str], limit: int = 2000) -> str:
    return one_line(shlex.join(words).replace("\n", " ⏎ "), limit)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def size(number: float) -> str:
    for unit, scale in [("GB", 2**30), ("MB", 2**20), ("KB", 2**10)]:
        if number >= scale:
            return f"{number / scale:.{1 if number < 10 * scale else 0}f} {unit}".replace(
                ".0 ", " "
            )
    return count(int(number), "byte")


def duration(milliseconds: float) -> str:
    seconds = round(milliseconds / 1000)
    if milliseconds < 1000:
        return f"{milliseconds:.0f} ms"
    if seconds < 60:
        return f"{seconds} s"
    if seconds < 3600:
        return f"{seconds // 60} min {seconds % 60} s".removesuffix(" 0 s")
    return f"{seconds // 3600} h {seconds // 60 % 60} min".removesuffix(" 0 min")


def dollars(amount: float) -> str:
    return f"${amount:.4f}" if 0 < amount < 0.1 else f"${amount:.2f}"


def instant(timestamp: str) -> int:
    """Milliseconds since 1970."""
    return round(datetime.fromisoformat(timestamp.replace("Z", "+00:00")).timestamp() * 1000)


def site(entry: Json) -> str:
    """A host of the record, with its port unless that is the usual one."""
    port = entry.get("port")
    return one_line(entry["host"] if port in (0, 443, None) else f"{entry['host']}:{port}")
