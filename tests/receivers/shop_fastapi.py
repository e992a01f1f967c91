"""A FastAPI receiver, which obeys `sleep`, `status`, `stream` and `block` as shop.js does.

In `on_loop` the route is a coroutine. In `in_threads` it is a plain function, which FastAPI runs in
a pool of SHOP_THREADS threads. Either takes the other's route for paths below /async/ and /def/.
Both obey `burn` and `call` as shop_wsgi.py does. The plain function has no `block`.
"""
import asyncio
import os
import sys
import time

import anyio
from fastapi import Depends, FastAPI, Request
from fastapi.responses import PlainTextResponse, StreamingResponse
from shop_wsgi import work


async def read_body(request: Request):
    await request.body()


async def events():
    while True:
        yield b"data: tick\n\n"
        await asyncio.sleep(0.2)


def begin(request):
    sys.stderr.write(f"handling {request.url.path}\n")


def answer(status, stream):
    if stream:
        return StreamingResponse(events(), headers={"X-Accel-Buffering": "no"},
                                 media_type="text/event-stream")
    return PlainTextResponse("success", status)


async def coroutine(request: Request, sleep: int = 0, block: int = 0, status: int = 200,
                    stream: int = 0):
    begin(request)
    if block:
        time.sleep(block / 1000)
    work(**request.query_params)
    await asyncio.sleep(sleep / 1000)
    return answer(status, stream)


def function(request: Request, sleep: int = 0, status: int = 200, stream: int = 0):
    begin(request)
    time.sleep(sleep / 1000)
    work(**request.query_params)
    return answer(status, stream)


async def size_pool():
    anyio.to_thread.current_default_thread_limiter().total_tokens = int(os.environ["SHOP_THREADS"])


def shop(route):
    app = FastAPI(dependencies=[Depends(read_body)], on_startup=[size_pool])
    for prefix, handler in ("/async", coroutine), ("/def", function), ("", route):
        app.add_api_route(prefix + "/{rest:path}", handler, methods=["GET", "POST"])
    return app


on_loop = shop(coroutine)
in_threads = shop(function)
