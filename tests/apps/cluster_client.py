"""Writes, reads back and publishes in rounds through redis-py's cluster client, until stdin ends.

Only the library's own retries are used. A message may be lost while its subscription moves, so
each is published until it is heard.
"""

import contextlib
import os
import select
import sys

import redis
from redis.backoff import ConstantBackoff
from redis.cluster import RedisCluster
from redis.retry import Retry

NAMES = ["{a}", "{b}", "{c}"]

store = RedisCluster.from_url(
    os.environ["REDIS_URL"], decode_responses=True, retry=Retry(ConstantBackoff(0.1), 1000)
)
feed = store.pubsub(ignore_subscribe_messages=True)
for name in NAMES:
    feed.ssubscribe(name)

previous = None
while not select.select([sys.stdin], [], [], 0)[0]:
    current = str(store.incr("round"))
    for name in NAMES:
        assert store.get(name) == previous, f"{name} lost a write"
        store.set(name, current)
    previous = current

    unheard = set(NAMES)
    while unheard:
        for name in unheard:
            store.spublish(name, current)
        for _ in range(2 * len(NAMES)):
            # The library reports a dead node if it has no other to listen to, and then recovers.
            with contextlib.suppress(redis.ConnectionError):
                message = feed.get_sharded_message(timeout=0.01)
                if message and message["data"] == current:
                    unheard.discard(message["channel"])
    print(current, flush=True)
