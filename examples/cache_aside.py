"""Cache-aside: read the cache; on a miss, query the database and keep the answer for a while."""

import os
import sqlite3
import time

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
cache = redis.Redis.from_url(URL, decode_responses=True)
database = sqlite3.connect(":memory:")

TTL_SECONDS = 300


def get_name(user: int) -> str:
    cached = cache.get(f"example:name:{user}")
    if cached is not None:
        return str(cached)
    (name,) = database.execute("SELECT name FROM users WHERE id = ?", (user,)).fetchone()
    cache.set(f"example:name:{user}", name, ex=TTL_SECONDS)
    return str(name)


def rename(user: int, name: str) -> None:
    with database:
        database.execute("UPDATE users SET name = ? WHERE id = ?", (name, user))
    # After the commit: deleting first would let a reader cache the old row again.
    cache.delete(f"example:name:{user}")


def main() -> None:
    database.executescript("CREATE TABLE users (id, name); INSERT INTO users VALUES (1, 'Ada')")
    cache.delete("example:name:1")
    queries: list[str] = []
    database.set_trace_callback(queries.append)

    assert [get_name(1) for _ in range(100)] == ["Ada"] * 100
    assert len(queries) == 1

    rename(1, "Grace")
    assert get_name(1) == "Grace"

    database.execute("UPDATE users SET name = 'Edsger'")
    assert get_name(1) == "Grace"
    assert 0 < cache.ttl("example:name:1") <= TTL_SECONDS
    cache.pexpire("example:name:1", 1)  # Skip to the end of the TTL.
    time.sleep(0.01)
    assert get_name(1) == "Edsger"
    print("100 reads cost one query, and a change made behind the cache showed after its TTL")


if __name__ == "__main__":
    main()
