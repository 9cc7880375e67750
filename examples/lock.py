"""A lock with an owner and a deadline; the same command guards cron jobs and API retries."""

import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)

# GET then DEL from the client could delete a lock that changed hands in between.
unlock_script = store.register_script("""
if redis.call('GET', KEYS[1]) == ARGV[1] then
    return redis.call('DEL', KEYS[1])
end
return 0
""")


def acquire(name: str, ttl_ms: int = 30_000) -> str | None:
    owner = secrets.token_hex(16)
    return owner if store.set(f"example:lock:{name}", owner, nx=True, px=ttl_ms) else None


def release(name: str, owner: str) -> bool:
    return bool(unlock_script([f"example:lock:{name}"], [owner]))


def add_one(_: int) -> None:
    """Read and write in two steps, which would lose updates without the lock."""
    while not (owner := acquire("total")):
        time.sleep(0.001)
    try:
        store.set("example:total", int(store.get("example:total") or 0) + 1)
    finally:
        release("total", owner)


def is_first(name: str) -> bool:
    """Claim a cron job's slot or a request's idempotency key. It is left to expire."""
    return acquire(name, ttl_ms=60_000) is not None


def main() -> None:
    store.delete("example:total")
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add_one, range(200)))
        request = f"request:{secrets.token_hex(8)}"
        assert sum(threads.map(is_first, [request] * 20)) == 1
    assert store.get("example:total") == "200"

    slow = acquire("report", ttl_ms=50)
    time.sleep(0.1)
    successor = acquire("report")
    assert slow is not None
    assert successor is not None
    assert not release("report", slow)
    assert release("report", successor)
    print("no update was lost, one of 20 retries ran, and a late owner could not unlock")


if __name__ == "__main__":
    main()
