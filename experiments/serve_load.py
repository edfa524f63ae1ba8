"""Starts `hdsa serve RUN` on loopback, and sends it one review a request from several clients at once.

    python experiments/serve_load.py RUN TEXT_FILE [--requests 50000] [--clients 16]

TEXT_FILE is any file of reviews. Prints the rate, the largest difference from `predict`, and the server's memory.
The clients speak plain HTTP over sockets, so that they leave the processor to the server. Needs psutil.
"""

import argparse
import asyncio
import json
import re
import subprocess
import sys
import time
from itertools import islice
from pathlib import Path

import numpy as np
import psutil

import hdsa
from hdsa.data.readers import Request, read_reviews

HOST = "127.0.0.1"
MOST_TEXTS = 5000
STAGES = 10


def message(text: str) -> bytes:
    body = json.dumps({"texts": [text]})
    head = f"POST /predict HTTP/1.1\r\nHost: {HOST}\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    return f"{head}\r\n\r\n{body}".encode()


async def send(port: int, messages: list[bytes], numbers: range, clients: int) -> list[tuple[int, float, bytes]]:
    """For each request: its text's place, its seconds and its answer."""
    waiting, answers = iter(numbers), []

    async def client() -> None:
        reader, writer = await asyncio.open_connection(HOST, port)
        for number in waiting:
            place, started = number % len(messages), time.perf_counter()
            writer.write(messages[place])
            head = await reader.readuntil(b"\r\n\r\n")
            body = await reader.readexactly(int(re.findall(rb"content-length: (\d+)", head)[0]))
            if not head.startswith(b"HTTP/1.1 200"):
                sys.exit(f"{head.decode()}{body.decode()}")
            answers.append((place, time.perf_counter() - started, body))
        writer.close()

    await asyncio.wait_for(asyncio.gather(*(client() for _ in range(clients))), 600)
    return answers


def measure(server: psutil.Popen, texts: list[str], requests: int, clients: int) -> list[tuple[int, float, bytes]]:
    said = ""
    while not (found := re.search(rf"http://{HOST}:(\d+)", said)):
        if not (line := server.stderr.readline()):
            sys.exit(f"The server did not start.\n{said}")
        said += line
    messages, answers, memory = list(map(message, texts)), [], []
    started, spent = time.perf_counter(), sum(server.cpu_times()[:2])
    for stage in range(STAGES):
        answers += asyncio.run(send(int(found[1]), messages, range(stage, requests, STAGES), clients))
        memory.append(server.memory_info().rss >> 20)
    seconds, spent = time.perf_counter() - started, sum(server.cpu_times()[:2]) - spent
    median, slow = 1000 * np.percentile([answer[1] for answer in answers], [50, 99])
    print(f"{requests / seconds:,.0f} requests a second from {clients} clients, over {requests:,} requests")
    print(f"Latency: median {median:.0f} ms, 99th percentile {slow:.0f} ms")
    print(f"Server CPU time: {1000 * spent / requests:.2f} ms a request")
    print(f"Server memory after each tenth, in MB: {', '.join(map(str, memory))}")
    return answers


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("run")
    parser.add_argument("text_file", type=Path)
    parser.add_argument("--requests", type=int, default=50_000)
    parser.add_argument("--clients", type=int, default=16)
    given = parser.parse_args()
    reviews = islice(read_reviews(given.text_file, Request()), MOST_TEXTS)
    texts = [review.text.replace(" <sssss>", "") for review in reviews]
    command = [sys.executable, Path(__file__).parents[1] / "run.py", "serve", given.run, "--host", HOST, "--port", "0"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True) as server:
        try:
            answers = measure(server, texts, given.requests, given.clients)
        finally:
            server.terminate()
    expected = np.array([row["probabilities"] for row in hdsa.load(given.run).predict(texts)])
    served = np.array([json.loads(body)["predictions"][0]["probabilities"] for _, _, body in answers])
    print(f"Largest difference from predict: {np.abs(served - expected[[answer[0] for answer in answers]]).max():.1e}")


if __name__ == "__main__":
    main()
