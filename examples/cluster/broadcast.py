"""Broadcast: PUBLISH reaches the subscribers of every node, whichever node it is sent to.

Each message crosses the bus once for each node, so keep it for what everyone needs, such as a
change of settings.
"""

import os

from redis import Redis
from redis.cluster import RedisCluster

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:7000")
CHANNEL = "example:announcements"


def main() -> None:
    store = RedisCluster.from_url(URL, decode_responses=True)
    members = store.get_nodes()  # type: ignore[no-untyped-call]
    nodes = [Redis(node.host, node.port, decode_responses=True) for node in members]
    feeds = [node.pubsub() for node in nodes]
    for feed in feeds:
        feed.subscribe(CHANNEL)
        assert feed.get_message(timeout=10), "the subscription was not confirmed"

    store.publish(CHANNEL, "maintenance at noon")
    for feed in feeds:
        event = feed.get_message(timeout=10)
        assert event and event["data"] == "maintenance at noon"
        feed.close()
    print(f"one message reached a listener on each of {len(nodes)} nodes")


if __name__ == "__main__":
    main()
