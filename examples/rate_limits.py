"""Four rate limiters. Each admits a burst of LIMIT requests, and recovers within its window."""

import os
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)

LIMIT, HOUR_MS = 10, 3_600_000


def fixed_window(key: str, window_ms: int) -> bool:
    with store.pipeline() as transaction:
        transaction.incr(key)
        # NX: renewing the deadline on each request would keep a busy window open for ever.
        transaction.pexpire(key, window_ms, nx=True)
        count, _ = transaction.execute()
    return int(count) <= LIMIT


def sliding_log(key: str, window_ms: int) -> bool:
    now_ms, request = time.time() * 1000, secrets.token_hex(8)
    with store.pipeline() as transaction:
        transaction.zremrangebyscore(key, "-inf", now_ms - window_ms)
        transaction.zadd(key, {request: now_ms})
        transaction.zcard(key)
        transaction.pexpire(key, window_ms)
        _, _, count, _ = transaction.execute()
    if count > LIMIT:
        # Left in the log, refused requests would keep the client blocked.
        store.zrem(key, request)
    return int(count) <= LIMIT


take_token = store.register_script(Path(__file__).with_name("token_bucket.lua").read_text())

# Returns the milliseconds to wait for the requests ahead to drain, or -1 if it is full.
join_queue = store.register_script("""
local capacity, window = tonumber(ARGV[1]), tonumber(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local state = redis.call('HMGET', KEYS[1], 'level', 'updated')
local elapsed = math.max(0, now - (state[2] or now))
local level = math.max(0, (state[1] or 0) - elapsed * capacity / window)
if level + 1 > capacity then return -1 end
redis.call('HSET', KEYS[1], 'level', level + 1, 'updated', now)
redis.call('PEXPIRE', KEYS[1], window)
return level * window / capacity
""")


def token_bucket(key: str, window_ms: int) -> bool:
    return bool(take_token([key], [LIMIT, window_ms]))


def leaky_bucket(key: str, window_ms: int, wait: Callable[[float], None] = time.sleep) -> bool:
    wait_ms = int(join_queue([key], [LIMIT, window_ms]))
    if wait_ms >= 0:
        wait(wait_ms / 1000)
    return wait_ms >= 0


def check(name: str, allow: Callable[[str, int], bool]) -> None:
    key = f"example:limit:{secrets.token_hex(8)}"
    with ThreadPoolExecutor(2 * LIMIT) as threads:
        assert sum(threads.map(lambda _: allow(key, HOUR_MS), range(2 * LIMIT))) == LIMIT
    store.delete(key)

    # A client that has been refused and keeps knocking gets in again.
    while allow(key, 1000):
        pass
    give_up = time.monotonic() + 60
    while not allow(key, 1000):
        assert time.monotonic() < give_up
        time.sleep(0.02)
    print(f"{name} admitted {LIMIT} of {2 * LIMIT}, then recovered")


def main() -> None:
    for limiter in (fixed_window, sliding_log, token_bucket):
        check(limiter.__name__, limiter)

    waits: list[float] = []
    check("leaky_bucket", lambda key, window_ms: leaky_bucket(key, window_ms, waits.append))
    # The last of the burst was told to wait for most of the hour.
    assert max(waits) > 0.8 * HOUR_MS / 1000


if __name__ == "__main__":
    main()
