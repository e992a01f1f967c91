"""A FastAPI receiver that queries PostgreSQL. It takes `do` as caller.js does, and obeys `sleep`,
`status` and `stream`."""
import asyncio
import os

import asyncpg
from fastapi import FastAPI, Request
from fastapi.responses import PlainTextResponse, StreamingResponse

app = FastAPI()


@app.on_event("startup")
async def connect():
    size = int(os.environ["POOL"])
    app.state.pool = await asyncpg.create_pool(host="127.0.0.1", user="shop", database="postgres",
                                               min_size=size, max_size=size, ssl=False)


async def query(seconds):
    await app.state.pool.execute("SELECT pg_sleep($1)", seconds)


STEPS = {"sleep": asyncio.sleep, "query": query}


async def ticks():
    while True:
        yield "data: tick\n\n"
        await asyncio.sleep(0.2)


@app.api_route("/{path:path}", methods=["GET", "POST"])
async def handle(request: Request):
    await request.body()
    orders = request.query_params
    if "stream" in orders:
        return StreamingResponse(ticks(), headers={"X-Accel-Buffering": "no"},
                                 media_type="text/event-stream")
    for step in orders.get("do", "sleep:0").split("-"):
        name, ms = step.split(":")
        await STEPS[name](int(ms) / 1000)
    await asyncio.sleep(int(orders.get("sleep", 0)) / 1000)
    return PlainTextResponse("success", int(orders.get("status", 200)))
