"""Counts through redis-py's Sentinel client until the primary has changed.

The arguments are the Sentinels' ports. Each primary is announced once a write has reached it.
"""

import sys
import time

import redis
from redis.sentinel import Sentinel

sentinel = Sentinel([("127.0.0.1", int(port)) for port in sys.argv[1:]], socket_timeout=5)
primary = sentinel.master_for("main")

ports: list[int] = []
replicated = 0
while len(ports) < 2:
    try:
        steps = primary.pipeline(transaction=False).incr("counter").wait(2 - len(ports), 5000)
        count, replicas, server = steps.info("server").execute()
    except (redis.ConnectionError, redis.ReadOnlyError):
        continue
    finally:
        time.sleep(0.02)
    assert count > replicated, "a write that both replicas had was lost"
    if replicas == 2:
        replicated = count
    if server["tcp_port"] not in ports:
        ports.append(server["tcp_port"])
        print(f"writing to {ports[-1]}", flush=True)
assert replicated > 0
