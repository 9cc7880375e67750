"""Counts through redis-py's Sentinel client until the primary has changed.

REDIS_URLS names the Sentinels. Each primary is announced once its replicas have one of its writes.
"""

import os
import time
from urllib.parse import urlsplit

import redis
from redis.sentinel import Sentinel

urls = map(urlsplit, os.environ["REDIS_URLS"].split())
sentinel = Sentinel([(url.hostname, url.port) for url in urls], socket_timeout=60)
primary = sentinel.master_for("main")

ports: list[int] = []
replicated = 0
while len(ports) < 2:
    wanted = 2 - len(ports)
    try:
        steps = primary.pipeline(transaction=False).incr("counter").wait(wanted, 5000)
        count, replicas, server = steps.info("server").execute()
    except (redis.ConnectionError, redis.TimeoutError, redis.ReadOnlyError):
        continue
    finally:
        time.sleep(0.02)
    assert count > replicated, "a write that both replicas had was lost"
    if replicas == 2:
        replicated = count
    if replicas >= wanted and server["tcp_port"] not in ports:
        ports.append(server["tcp_port"])
        print(f"writing to {ports[-1]}", flush=True)
