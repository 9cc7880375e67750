"""mooli's lock, with a queue and fencing tokens. lock.py has the portable recipe."""

import os
import secrets
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)
send: Callable[..., Any] = store.execute_command


@contextmanager
def locked(name: str, ttl_ms: int = 30_000, wait_ms: int = 4000) -> Iterator[int]:
    key, owner = f"example:lock:{name}", secrets.token_hex(16)
    token = send("LOCK.ACQUIRE", key, owner, ttl_ms, "WAIT", wait_ms)
    if token is None:
        raise TimeoutError(name)
    try:
        yield token
    finally:
        send("LOCK.RELEASE", key, owner)


class Ledger:
    """The guarded resource. It refuses a holder once it has seen a later one."""

    def __init__(self) -> None:
        self.newest_token = 0

    def write(self, token: int) -> bool:
        self.newest_token = max(self.newest_token, token)
        return token == self.newest_token


def add_one(_: int) -> None:
    """Read and write in two steps, which would lose updates without the lock."""
    with locked("total"):
        store.set("example:total", int(store.get("example:total") or 0) + 1)


def main() -> None:
    store.delete("example:total")
    with ThreadPoolExecutor(8) as threads:
        list(threads.map(add_one, range(200)))
    assert store.get("example:total") == "200"

    ledger = Ledger()
    with locked("ledger", ttl_ms=50) as overdue, locked("ledger") as successor:
        assert ledger.write(successor)
        assert not ledger.write(overdue)
    print("no update was lost, and a holder that overran its time was fenced off")


if __name__ == "__main__":
    main()
