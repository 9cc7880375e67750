"""A standby that takes over with every session intact.

REDIS_URLS must name two servers. The second loses its data: it is made a replica of the first.
"""

import os
import secrets
import time

import redis

URLS = os.environ["REDIS_URLS"].split()


def follow(replica: redis.Redis, primary: redis.Redis) -> None:
    address = primary.get_connection_kwargs()
    replica.replicaof(address["host"], address["port"])
    while replica.info("replication")["master_link_status"] != "up":
        time.sleep(0.05)


def log_in(primary: redis.Redis, user: str) -> str:
    key = f"example:standby:{secrets.token_urlsafe(32)}"
    # WAIT covers the writes of its own connection, so the two go in one pipeline.
    steps = primary.pipeline(transaction=False)
    steps.set(key, user, ex=60)
    steps.wait(1, 5000)
    if steps.execute()[1] < 1:
        raise TimeoutError("the standby does not have the session")
    return key


def main() -> None:
    primary, standby = (redis.Redis.from_url(url) for url in URLS[:2])
    follow(standby, primary)
    sessions = [log_in(primary, f"user{number}") for number in range(100)]
    try:
        standby.set("example:standby:early", 1)
        raise AssertionError("a replica took a write")
    except redis.ReadOnlyError:
        pass

    # From here on the primary could be dead. Sentinel would send this command by itself.
    standby.replicaof("NO", "ONE")
    assert standby.exists(*sessions) == len(sessions)
    assert standby.delete(*sessions) == len(sessions)
    print("the standby took over with all 100 sessions, and takes writes")


if __name__ == "__main__":
    main()
