"""A FastAPI receiver that takes the steps of steps.js. Its `sync` blocks on the shop."""
import asyncio
import time
import urllib.request

from fastapi import FastAPI, Request
from shop_fastapi import answer

app = FastAPI()


async def ask(seconds):
    reader, writer = await asyncio.open_connection("127.0.0.1", 9000)
    writer.write(b"GET /?sleep=%d HTTP/1.1\r\n\r\n" % (1000 * seconds))
    await reader.readuntil(b"success")
    writer.close()


def burn(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        pass


def sync(seconds):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
            f"http://127.0.0.1:9000/?sleep={1000 * seconds:.0f}", timeout=30) as response:
        response.read()


def job(seconds):
    asyncio.get_running_loop().call_later(seconds / 3, lambda: (time.sleep(seconds), job(seconds)))


AWAITED = {"sleep": asyncio.sleep, "ask": ask}
CALLED = {"block": time.sleep, "burn": burn, "sync": sync, "job": job}


@app.api_route("/{rest:path}", methods=["GET", "POST"])
async def take_steps(request: Request, status: int = 200, stream: int = 0):
    await request.body()
    for name, ms in request.query_params.multi_items():
        if name in AWAITED:
            await AWAITED[name](int(ms) / 1000)
        elif name in CALLED:
            CALLED[name](int(ms) / 1000)
    return answer(status, stream)
