"""Write-through: each write goes to the database and then the cache, so reads rarely miss."""

import contextlib
import os
import sqlite3

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
cache = redis.Redis.from_url(URL, decode_responses=True)
database = sqlite3.connect(":memory:")

TTL_SECONDS = 3600


def set_price(product: str, cents: int) -> None:
    # Without the lock, two writers could reach database and cache in opposite orders.
    with cache.lock(f"example:price:{product}:lock", timeout=10):
        with database:
            database.execute("REPLACE INTO prices VALUES (?, ?)", (product, cents))
        cache.set(f"example:price:{product}", cents, ex=TTL_SECONDS)


def get_price(product: str) -> int:
    cents = cache.get(f"example:price:{product}")
    if cents is not None:
        return int(cents)
    (stored,) = database.execute("SELECT cents FROM prices WHERE id = ?", (product,)).fetchone()
    # NX: a writer that came in between has the newer price.
    cache.set(f"example:price:{product}", stored, ex=TTL_SECONDS, nx=True)
    return int(stored)


def main() -> None:
    database.execute("CREATE TABLE prices (id PRIMARY KEY, cents CHECK (cents > 0))")
    set_price("tea", 350)
    set_price("tea", 375)
    with contextlib.suppress(sqlite3.IntegrityError):
        set_price("tea", -1)

    queries: list[str] = []
    database.set_trace_callback(queries.append)
    assert get_price("tea") == 375
    assert not queries

    cache.delete("example:price:tea")
    assert get_price("tea") == 375
    assert len(queries) == 1
    print("cache and database agree, and a write that the database refused reached neither")


if __name__ == "__main__":
    main()
