"""For each line of input, makes that kind of call and prints the milliseconds that it took."""

import http.client
import json
import os
import sys
import time

SCREENSHOT = [{"content": [{"image_url": "data:image/png;base64," + "A" * (2 << 20)}]}]
BODIES = {"small": {"input": "hi"}, "large": {"input": SCREENSHOT}, "first": {"stream": True}}
HEADERS = {"authorization": f"Bearer {os.environ['OPENAI_API_KEY']}", "x-mock": "drip"}

connection = http.client.HTTPSConnection("api.openai.com")
for line in sys.stdin:
    body = json.dumps(BODIES[line.strip()]).encode()
    start = time.perf_counter()
    connection.request("POST", "/v1/responses", body, HEADERS)
    reply = connection.getresponse()
    assert reply.status == 200 and reply.read(1)
    elapsed = time.perf_counter() - start
    reply.read()
    print(elapsed * 1000, flush=True)
