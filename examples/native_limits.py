"""mooli's rate limiters, one command each. rate_limits.py has the portable recipes."""

import os
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)
send: Callable[..., Any] = store.execute_command

LIMIT = 10


def ask(command: str, key: str, pace: float) -> tuple[bool, int]:
    allowed, _remaining, retry_ms, _reset_ms = send(command, key, LIMIT, pace)
    return bool(allowed), retry_ms


def check(command: str, hourly: float, quick: float) -> None:
    key = f"example:limit:{secrets.token_hex(8)}"
    with ThreadPoolExecutor(2 * LIMIT) as threads:
        answers = threads.map(lambda _: ask(command, key, hourly), range(2 * LIMIT))
        assert sum(allowed for allowed, _ in answers) == LIMIT
    store.delete(key)

    allowed = True
    while allowed:
        allowed, retry_ms = ask(command, key, quick)
    # The reply says how long to wait, which is what a Retry-After header needs.
    time.sleep(retry_ms / 1000)
    assert ask(command, key, quick)[0]
    print(f"{command} admitted {LIMIT} of {2 * LIMIT}, and another after the time it named")


def main() -> None:
    # A window is given in milliseconds, and a bucket's refill in tokens a second.
    check("LIMIT.FIXED", hourly=3_600_000, quick=500)
    check("LIMIT.SLIDING", hourly=3_600_000, quick=500)
    check("LIMIT.BUCKET", hourly=LIMIT / 3600, quick=5)

    # One request a minute, and four more in a burst. The first item is 1 for a refusal.
    key = f"example:limit:{secrets.token_hex(8)}"
    refusals = [send("CL.THROTTLE", key, 4, 1, 60)[0] for _ in range(6)]
    assert refusals == [0, 0, 0, 0, 0, 1]


if __name__ == "__main__":
    main()
