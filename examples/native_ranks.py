"""SETMAX and ZAROUND. newest_wins.py and leaderboard.py have the portable recipes."""

import os
from collections.abc import Callable
from typing import Any

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)
send: Callable[..., Any] = store.execute_command


def main() -> None:
    store.delete("example:updated", "example:board")
    stored = [send("SETMAX", "example:updated", at) for at in (2341, 2340, 2342)]
    assert stored == [1, 0, 1]

    store.zadd("example:board", {"ann": 50, "bob": 40, "eve": 30, "joe": 20})
    rank, neighbours = send("ZAROUND", "example:board", "eve", 1, "REV")
    assert (rank, neighbours) == (2, ["bob", "eve", "joe"])
    print("the newest timestamp won, and a player saw the rivals on each side")


if __name__ == "__main__":
    main()
