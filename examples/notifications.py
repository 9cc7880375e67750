"""Notifications: the application publishes, and WebSocket gateways pass messages to browsers.

The application need not know which gateway a user is on. A real gateway would take the user's
name from a verified session, not from the path.
"""

import asyncio
import os

import redis.asyncio as redis
from websockets.asyncio.client import connect
from websockets.asyncio.server import Server, ServerConnection, serve

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")


async def gateway(browser: ServerConnection) -> None:
    assert browser.request is not None
    user = browser.request.path.strip("/")
    async with redis.Redis.from_url(URL, decode_responses=True) as store, store.pubsub() as feed:
        await feed.subscribe(f"example:user:{user}")
        await feed.psubscribe("example:news:*")

        async def forward() -> None:
            async for event in feed.listen():
                if event["type"] in ("message", "pmessage"):
                    await browser.send(event["data"])
                elif event["type"] == "psubscribe":
                    # Nothing published before this confirmation will arrive.
                    await browser.send("ready")

        forwarding = asyncio.create_task(forward())
        await browser.wait_closed()
        forwarding.cancel()


def address(server: Server, user: str) -> str:
    port = next(iter(server.sockets)).getsockname()[1]
    return f"ws://127.0.0.1:{port}/{user}"


async def main() -> None:
    async with (
        asyncio.timeout(30),
        redis.Redis.from_url(URL) as store,
        serve(gateway, "127.0.0.1", 0) as east,
        serve(gateway, "127.0.0.1", 0) as west,
        connect(address(east, "ada"), proxy=None) as ada,
        connect(address(west, "grace"), proxy=None) as grace,
    ):
        assert [await ada.recv(), await grace.recv()] == ["ready", "ready"]
        assert await store.publish("example:user:ada", "your parcel is here") == 1
        assert await store.publish("example:user:offline", "nobody hears this") == 0
        assert await store.publish("example:news:weather", "snow") == 2

        assert [await ada.recv(), await ada.recv()] == ["your parcel is here", "snow"]
        assert await grace.recv() == "snow"
    print("a private message reached one browser, and the news reached both gateways")


if __name__ == "__main__":
    asyncio.run(main())
