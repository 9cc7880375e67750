"""Stampede guard: of many readers that miss together, one queries and the rest wait for it.

An entry near its deadline is recomputed early by one reader, so a hot key never goes missing.
"""

import os
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
pool = redis.BlockingConnectionPool.from_url(URL, max_connections=50, decode_responses=True)
cache = redis.Redis(connection_pool=pool)
database = sqlite3.connect(":memory:", check_same_thread=False)

KEY = "example:revenue"
TTL_MS = 300_000
REFRESH_BELOW_MS = 60_000


def get_revenue() -> int:
    while True:
        with cache.pipeline() as transaction:
            transaction.get(KEY)
            transaction.pttl(KEY)
            revenue, left_ms = transaction.execute()
        if left_ms < REFRESH_BELOW_MS and refresh():
            continue
        if revenue is not None:
            return int(revenue)
        time.sleep(0.05)


def refresh() -> bool:
    """Recompute the entry, unless another reader is doing so."""
    lock = cache.lock(f"{KEY}:lock", timeout=30)  # SET NX with a deadline
    if not lock.acquire(blocking=False):
        return False
    try:
        # The previous holder may have refreshed the entry since this reader looked.
        if cache.pttl(KEY) < REFRESH_BELOW_MS:
            (revenue,) = database.execute("SELECT sum(price) FROM orders").fetchone()
            time.sleep(0.1)  # A real report would be slow.
            cache.set(KEY, revenue, px=TTL_MS)
    finally:
        lock.release()
    return True


def stampede(readers: int) -> set[int]:
    start = threading.Barrier(readers)

    def read(_: int) -> int:
        start.wait()
        return get_revenue()

    with ThreadPoolExecutor(readers) as threads:
        return set(threads.map(read, range(readers)))


def main() -> None:
    database.executescript("CREATE TABLE orders (price); INSERT INTO orders VALUES (30), (12)")
    cache.delete(KEY)
    queries: list[str] = []
    database.set_trace_callback(queries.append)

    assert stampede(1000) == {42}
    assert len(queries) == 1

    cache.pexpire(KEY, REFRESH_BELOW_MS // 2)
    assert stampede(100) == {42}
    assert len(queries) == 2
    assert cache.pttl(KEY) > REFRESH_BELOW_MS
    print("1,000 readers missed together and cost one query; the early refresh cost one more")


if __name__ == "__main__":
    main()
