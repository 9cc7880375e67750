"""Redlock: a lock on five independent servers, held while a majority agree.

REDIS_URLS lists the servers, separated by spaces. The check pauses three of them briefly.
"""

import contextlib
import os
import random
import secrets
import time
from dataclasses import dataclass

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

URLS = os.getenv("REDIS_URLS", " ".join(f"redis://127.0.0.1:{6379 + n}" for n in range(5)))
# A dead server must cost little of the lock's time: short timeouts, no retries.
servers = [
    redis.Redis.from_url(url, socket_timeout=0.25, retry=Retry(NoBackoff(), 0))
    for url in URLS.split()
]

UNLOCK = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"
CLOCK_DRIFT = 0.01


@dataclass
class Lease:
    key: str
    owner: str
    valid_until: float


def acquire(key: str, ttl: float) -> Lease | None:
    lease = Lease(key, secrets.token_hex(16), time.monotonic() + ttl * (1 - CLOCK_DRIFT))
    votes = 0
    for server in servers:
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
            votes += bool(server.set(key, lease.owner, nx=True, px=int(ttl * 1000)))
    if votes > len(servers) // 2 and time.monotonic() < lease.valid_until:
        return lease
    release(lease)
    return None


def release(lease: Lease) -> None:
    """Ask every server: one that timed out may have taken the lock all the same."""
    for server in servers:
        with contextlib.suppress(redis.ConnectionError, redis.TimeoutError):
            server.eval(UNLOCK, 1, lease.key, lease.owner)


def acquire_within(seconds: float, key: str, ttl: float) -> Lease:
    """A try can fail because a server was slow. Random pauses keep rivals from splitting votes."""
    give_up = time.monotonic() + seconds
    while not (lease := acquire(key, ttl)):
        if time.monotonic() > give_up:
            raise TimeoutError(key)
        time.sleep(random.uniform(0.05, 0.2))
    return lease


def main() -> None:
    admins = [redis.Redis.from_url(url) for url in URLS.split()]
    first, second, third = (f"example:redlock:{secrets.token_hex(8)}" for _ in range(3))
    lease = acquire_within(60, first, ttl=30)
    assert acquire(first, ttl=30) is None
    release(lease)

    try:
        for admin in admins[:2]:
            admin.client_pause(120_000, all=False)
        lease = acquire_within(60, second, ttl=30)
        assert lease.valid_until - time.monotonic() < 29.5
        release(lease)

        admins[2].client_pause(120_000, all=False)
        assert acquire(third, ttl=30) is None
        # The two votes that it got are given back well before they would expire.
        give_up = time.monotonic() + 15
        while any(admin.exists(third) for admin in admins[3:]):
            assert time.monotonic() < give_up
            time.sleep(0.05)
    finally:
        for admin in admins:
            admin.client_unpause()
    print("the lock was granted with two of five servers stalled, and refused with three")


if __name__ == "__main__":
    main()
