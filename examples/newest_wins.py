"""Newest wins: updates arrive out of order, and a script keeps the latest timestamp.

The script also runs from a shell, where --ldb steps through it:

    redis-cli --eval examples/newest_wins.lua example:updated , 2341
"""

import os
import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)
script = store.register_script(Path(__file__).with_suffix(".lua").read_text())

KEY = "example:updated"


def offer(timestamp: int) -> bool:
    return bool(script([KEY], [timestamp]))


def main() -> None:
    store.delete(KEY)
    assert [offer(2341), offer(2340), offer(2342)] == [True, False, True]

    with ThreadPoolExecutor(8) as threads:
        list(threads.map(offer, random.sample(range(3000, 4000), k=1000)))
    assert store.get(KEY) == "3999"
    print("the newest of 1,000 shuffled, concurrent updates won")


if __name__ == "__main__":
    main()
