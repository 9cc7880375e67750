"""mooli's cache leases. cache_aside.py and stampede_guard.py have the portable recipes."""

import os
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
pool = redis.BlockingConnectionPool.from_url(URL, max_connections=200, decode_responses=True)
cache = redis.Redis(connection_pool=pool)

KEY = "example:report"
LEASE_MS, WAIT_MS, TTL_MS, GRACE_MS = 30_000, 2000, 300_000, 60_000


def cached(key: str, query: Callable[[], str]) -> str:
    # The refiller must never queue for a connection behind those who wait for it.
    with redis.Redis(connection_pool=pool, single_connection_client=True) as connection:
        send: Callable[..., Any] = connection.execute_command
        token = None
        while token is None:
            _, value, token = send("CACHE.GET", key, LEASE_MS, "WAIT", WAIT_MS)
            if token is None and value is not None:
                return str(value)
        try:
            fresh = query()
        except Exception:
            send("CACHE.ABORT", key, token)
            raise
        send("CACHE.SET", key, token, fresh, TTL_MS, "STALE", GRACE_MS)
        return fresh


def main() -> None:
    cache.delete(KEY)
    queries: list[float] = []

    def slow_query() -> str:
        queries.append(time.monotonic())
        time.sleep(0.1)
        return "42"

    with ThreadPoolExecutor(1000) as threads:
        assert set(threads.map(lambda _: cached(KEY, slow_query), range(1000))) == {"42"}
    assert len(queries) == 1

    def overtaken_query() -> str:
        cache.delete(KEY)  # A writer commits and invalidates while the old row is on its way.
        return "old"

    send: Callable[..., Any] = cache.execute_command
    assert send("DELMATCH", "example:report*") == 1
    assert cached(KEY, overtaken_query) == "old"
    assert cache.get(KEY) is None
    print("1,000 readers cost one query, and a row read before an invalidation was not cached")


if __name__ == "__main__":
    main()
