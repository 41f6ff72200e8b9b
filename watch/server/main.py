"""Serves the console, or prints one run as a page."""

import asyncio
import importlib.util
import json
import socket
import sys

from .broker import Broker, Refused
from .export import export
from .frames import read_identity
from .settings import Settings

SETTINGS, BROKER, LISTENER, IDENTITY = 4, 5, 6, 7


async def work(files: dict[str, str], broker: Broker) -> None:
    with open(SETTINGS) as file:
        given = json.load(file)
    settings = Settings(
        broker=broker,
        page={name.removeprefix("page/"): files[name] for name in files if "page/" in name},
        only_run=given["run"],
        is_submitter=given["is_submitter"],
        identity=read_identity(IDENTITY) if given["has_identity"] else None,
    )
    if not given["serves"]:
        sys.stdout.write(await export(settings))
    elif importlib.util.find_spec("aiohttp"):
        from .web import serve

        await serve(settings, socket.socket(fileno=LISTENER), given["is_live"])
    else:
        raise Refused("the console needs aiohttp; install the package python3-aiohttp")


def main(files: dict[str, str]) -> None:
    broker = Broker(socket.socket(fileno=BROKER))
    try:
        asyncio.run(work(files, broker))
    except Refused as refusal:
        broker.give_up(str(refusal))
