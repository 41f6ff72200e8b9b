"""Reads the frames of --record from a finished run's record."""

import asyncio
import contextlib
import io
import os
import re
import tarfile
from typing import IO

from . import Json
from .broker import Refused
from .settings import Settings
from .words import count

NAME = re.compile(r"\d+-(\d+)\.(?:png|jpg)")
MAX_IDENTITY = 1 << 16


def media_type(image: bytes) -> str:
    return "image/png" if image.startswith(b"\x89PNG") else "image/jpeg"


def read_identity(fd: int) -> bytes:
    try:
        with open(fd, "rb") as file:
            data = file.read(MAX_IDENTITY)
    except OSError as error:
        raise Refused(f"--identity: {error.strerror}")
    text = data.decode(
        "utf-16" if data[:2] in (b"\xff\xfe", b"\xfe\xff") else "utf-8-sig", "replace"
    )
    # age would run the plugin's program.
    if "AGE-PLUGIN-" in text.upper() or not re.search("AGE-SECRET-KEY-|PRIVATE KEY-", text):
        raise Refused("--identity takes a file from age-keygen, or an SSH key with no passphrase")
    return "".join(f"{line.strip()}\n" for line in text.splitlines()).encode()


async def decrypt(file: IO[bytes], identity: bytes) -> bytes:
    """Neither the key nor the clear text is written to a disk."""
    key = os.memfd_create("identity")
    try:
        os.write(key, identity)
        age = await asyncio.create_subprocess_exec(
            *("age", "--decrypt", f"--identity=/dev/fd/{key}"),
            stdin=file,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            pass_fds=[key],
        )
    except FileNotFoundError:
        raise Refused("the frames are encrypted; install the package age")
    finally:
        os.close(key)
    clear, said = await age.communicate()
    if age.returncode:
        cause = said.decode(errors="replace").partition("\n")[0]
        raise Refused(f"the key of --identity does not open the frames ({cause})")
    return clear


class Frames:
    """`note` says why there are none, or what they do not show."""

    def __init__(self, note: str, file: IO[bytes] | None = None) -> None:
        self.note = note
        self.file = file
        self.archive = file and tarfile.open(fileobj=file, mode="r:")
        self.members = self.archive.getmembers() if self.archive else []
        found = (NAME.fullmatch(member.name) for member in self.members)
        self.times = [int(name[1]) for name in found if name]

    def read(self, index: int) -> bytes:
        is_there = index < len(self.members)
        image = self.archive.extractfile(self.members[index]) if self.archive and is_there else None
        if not image:
            raise Refused("the record has no such frame")
        return image.read()

    def close(self) -> None:
        if self.file:
            self.file.close()


def explain_absence(result: Json, profile: Json) -> str:
    mode = profile.get("record", "off")
    if mode == "off" and not (profile.get("browser") or profile.get("display")):
        return ""
    if mode == "off":
        remedy = "Root can set “record” in the base profile" if "submitter" in result else ""
        return f"Nothing was recorded. {remedy or 'Give --record failure'} to keep what it shows."
    if result["reason"] == "crashed":
        return "The frames were in Paddock's memory, and were lost with it."
    if mode == "failure" and result["ok"]:
        return "No frame was kept, since --record failure keeps none of a success."
    return "No frame was kept."


async def open_frames(settings: Settings, run: str, result: Json, profile: Json) -> Frames:
    recording = result.get("recording", {})
    name, number = recording.get("file"), recording.get("frames", 0)
    if not name:
        return Frames(explain_absence(result, profile))
    if name.endswith(".age") and not settings.identity:
        return Frames(
            f"The record has {count(number, 'encrypted frame')}. Give --identity KEYFILE."
        )
    file = await settings.broker.open("file", run, name, result["attempt"])
    if not file:
        raise Refused(f"the record's {name} is missing")
    if name.endswith(".age") and settings.identity:
        with file:
            file = io.BytesIO(await decrypt(file, settings.identity))
    with contextlib.suppress(tarfile.TarError):
        frames = Frames("", file)
        if len(frames.times) == len(frames.members) == number:
            return frames
    file.close()
    raise Refused(f"the record's {name} is damaged")
