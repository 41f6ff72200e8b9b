"""Helpers for payloads that call an API by hand."""

import functools
import http.client
import json
import os
import ssl
from concurrent.futures import ThreadPoolExecutor

KEY = os.environ.get("OPENAI_API_KEY")
HOST = "api.openai.com"


@functools.cache
def trust():
    return ssl.create_default_context()


def connect(host):
    connection = http.client.HTTPSConnection(host, timeout=60, context=trust())
    connection.connect()
    return connection


def send(body=None, path="/v1/responses", host=HOST, method="POST", over=None, **headers):
    """The status and text of the reply, or 0 and the error."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    headers = {k: v for k, v in {"authorization": f"Bearer {KEY}", **headers}.items() if v}
    text = (
        body if isinstance(body, str) else json.dumps({"model": "m", "input": "hi", **(body or {})})
    )
    try:
        connection = over or connect(host)
        connection.request(method, path, text, headers)
        reply = connection.getresponse()
        return reply.status, f"{reply.headers}{reply.read().decode()}"
    except (OSError, http.client.HTTPException) as error:
        return 0, repr(error)


def status(*args, **headers):
    return send(*args, **headers)[0]


def in_parallel(count, *args, **headers):
    """Connects first, because a spent budget leaves only a second for the remaining calls."""
    connections = [connect(HOST) for _ in range(count)]
    with ThreadPoolExecutor(count) as pool:
        return sorted(pool.map(lambda over: status(*args, over=over, **headers), connections))
