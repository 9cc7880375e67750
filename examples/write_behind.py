"""Write-behind: a write is acknowledged from the cache, and a worker stores it later.

The stream is the list of what the database still lacks. An entry leaves it only after the
database has committed, so a worker can crash at any point and lose nothing.
"""

import contextlib
import os
import sqlite3
from typing import Any

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
cache = redis.Redis.from_url(URL, decode_responses=True)
database = sqlite3.connect(":memory:")

SCORES, CHANGES, GROUP = "example:scores", "example:scores:changes", "flushers"


class CrashError(Exception):
    """Stands for the death of the worker's process."""


def set_score(player: str, score: int) -> None:
    with cache.pipeline() as transaction:
        transaction.hset(SCORES, player, str(score))
        transaction.xadd(CHANGES, {"player": player, "score": score})
        transaction.execute()


def next_batch() -> list[tuple[str, dict[str, str]]]:
    """Return what this worker was given but never acknowledged, or else new changes."""
    for position in ("0", ">"):
        streams: Any = cache.xreadgroup(GROUP, "flusher", {CHANGES: position}, count=100)
        if streams and streams[0][1]:
            return list(streams[0][1])
    return []


def flush(*, crash: bool = False) -> None:
    while batch := next_batch():
        with database:
            # Safe to repeat, as it will be after a crash between commit and XACK.
            rows = [fields for _, fields in batch]
            database.executemany("REPLACE INTO scores VALUES (:player, :score)", rows)
            if crash:
                raise CrashError
        ids = [entry_id for entry_id, _ in batch]
        with cache.pipeline() as transaction:
            transaction.xack(CHANGES, GROUP, *ids)
            transaction.xdel(CHANGES, *ids)
            transaction.execute()


def main() -> None:
    database.execute("CREATE TABLE scores (player PRIMARY KEY, score)")
    cache.delete(SCORES, CHANGES)
    cache.xgroup_create(CHANGES, GROUP, "0", mkstream=True)
    for turn in range(500):
        set_score(f"player{turn % 300}", turn)

    with contextlib.suppress(CrashError):
        flush(crash=True)
    assert not database.execute("SELECT * FROM scores").fetchall()
    assert cache.xpending(CHANGES, GROUP)["pending"] == 100

    flush()
    stored = dict(database.execute("SELECT player, score FROM scores"))
    assert len(stored) == 300
    assert stored == cache.hgetall(SCORES)
    assert cache.xlen(CHANGES) == 0
    print("all 500 writes reached the database, though the worker crashed on the way")


if __name__ == "__main__":
    main()
