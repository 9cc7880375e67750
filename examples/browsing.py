"""Browsing: keys as folders split at ':', each with its type, value and time left."""

import os
import re
from collections import Counter
from collections.abc import Callable
from itertools import islice

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)

PREVIEW = 5


def list_folder(folder: str) -> Counter[str]:
    """Count the keys under each child of a folder. A subfolder's name ends in ':'."""
    pattern = re.sub(r"[*?\[\]\\]", r"\\\g<0>", folder) + "*"
    # SCAN works in small steps, unlike KEYS, but may return a key twice.
    keys = {str(key) for key in store.scan_iter(pattern, count=500)}
    return Counter("".join(key.removeprefix(folder).partition(":")[:2]) for key in keys)


def describe(key: str) -> tuple[str, object, int | None]:
    """Return the type, the start of the value, and the seconds left if there is a deadline."""
    kind, seconds = str(store.type(key)), store.ttl(key)
    previews: dict[str, Callable[[], object]] = {
        "string": lambda: store.getrange(key, 0, 99),
        "list": lambda: store.lrange(key, 0, PREVIEW - 1),
        "hash": lambda: dict(islice(store.hscan_iter(key), PREVIEW)),
        "set": lambda: set(islice(store.sscan_iter(key), PREVIEW)),
        "zset": lambda: store.zrange(key, 0, PREVIEW - 1),
        "stream": lambda: store.xrange(key, count=PREVIEW),
    }
    return kind, previews[kind]() if kind in previews else None, seconds if seconds >= 0 else None


def main() -> None:
    store.mset({f"example:shop:order:{number}": "paid" for number in range(2000)})
    store.hset("example:shop:user:1", mapping={"name": "Ada"})
    store.sadd("example:shop:user:[1]:tags", "new")
    store.set("example:shop:banner", "Sale!", ex=600)

    assert list_folder("example:shop:") == {"order:": 2000, "user:": 2, "banner": 1}
    assert list_folder("example:shop:user:[1]:") == {"tags": 1}
    assert describe("example:shop:user:1") == ("hash", {"name": "Ada"}, None)
    kind, value, seconds = describe("example:shop:banner")
    assert (kind, value) == ("string", "Sale!")
    assert seconds in range(540, 601)
    for name, keys in sorted(list_folder("example:shop:").items()):
        print(f"{name:10} {keys}")


if __name__ == "__main__":
    main()
