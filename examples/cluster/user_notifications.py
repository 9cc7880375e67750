"""Per-user notifications: a sharded channel for each user.

A gateway subscribes for the users that are connected to it. A message goes only to the shard of
its channel, so adding shards adds capacity.
"""

import os
import time

from redis.cluster import RedisCluster

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:7000")

store = RedisCluster.from_url(URL, decode_responses=True)


def channel(user: int) -> str:
    return f"example:user:{user}"


class Gateway:
    def __init__(self, users: range) -> None:
        self.users = users
        self.feed = store.pubsub()
        for user in users:
            self.feed.ssubscribe(channel(user))
        # Nothing published before its confirmation will arrive.
        self.one_for_each_user("ssubscribe")

    def one_for_each_user(self, kind: str) -> dict[str, str]:
        events: dict[str, str] = {}
        deadline = time.monotonic() + 10
        while len(events) < len(self.users):
            assert time.monotonic() < deadline
            event = self.feed.get_sharded_message(timeout=0.01)  # type: ignore[no-untyped-call]
            if event and event["type"] == kind:
                events[event["channel"]] = event["data"]
        return events


def main() -> None:
    gateways = [Gateway(range(10)), Gateway(range(10, 20))]
    for user in range(20):
        store.spublish(channel(user), f"hello, {user}")
    for gateway in gateways:
        expected = {channel(user): f"hello, {user}" for user in gateway.users}
        assert gateway.one_for_each_user("smessage") == expected
        gateway.feed.close()

    print("each of two gateways heard its own ten users only")


if __name__ == "__main__":
    main()
