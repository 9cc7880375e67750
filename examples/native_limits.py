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

LIMIT, WINDOW_MS, REFILL_PER_SECOND = 10, 2000, 0.5


def check(command: str, pace: float) -> None:
    key = f"example:limit:{secrets.token_hex(8)}"

    def ask(_: int = 0) -> tuple[bool, int]:
        allowed, _remaining, retry_ms, _reset_ms = send(command, key, LIMIT, pace)
        return bool(allowed), retry_ms

    with ThreadPoolExecutor(2 * LIMIT) as threads:
        answers = list(threads.map(ask, range(2 * LIMIT)))
    assert sum(allowed for allowed, _ in answers) == LIMIT

    # The reply says how long to wait, which is what a Retry-After header needs.
    time.sleep(max(retry_ms for _, retry_ms in answers) / 1000)
    assert ask()[0]
    print(f"{command} admitted {LIMIT} of {2 * LIMIT}, and another after the time it named")


def main() -> None:
    check("LIMIT.FIXED", WINDOW_MS)
    check("LIMIT.SLIDING", WINDOW_MS)
    check("LIMIT.BUCKET", REFILL_PER_SECOND)

    # One request a minute, and four more in a burst. The first item is 1 for a refusal.
    key = f"example:limit:{secrets.token_hex(8)}"
    refusals = [send("CL.THROTTLE", key, 4, 1, 60)[0] for _ in range(6)]
    assert refusals == [0, 0, 0, 0, 0, 1]


if __name__ == "__main__":
    main()
