"""A work queue on a stream: each job goes to one worker, and a dead worker's jobs are claimed."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)

JOBS, RESULTS, GROUP = "example:jobs", "example:results", "workers"
# Longer than any job takes, or a slow worker's job is done twice.
ABANDONED_AFTER_MS = 500


def take(worker: str) -> list[tuple[str, dict[str, str]]]:
    _, abandoned, _ = store.xautoclaim(JOBS, GROUP, worker, ABANDONED_AFTER_MS, count=5)
    if abandoned:
        return list(abandoned)
    streams: Any = store.xreadgroup(GROUP, worker, {JOBS: ">"}, count=5, block=100)
    return list(streams[0][1]) if streams else []


def work(worker: str, until_done: int) -> None:
    while store.hlen(RESULTS) < until_done:
        for job_id, job in take(worker):
            with store.pipeline() as transaction:
                transaction.hset(RESULTS, job["number"], str(int(job["number"]) ** 2))
                transaction.xack(JOBS, GROUP, job_id)
                transaction.xdel(JOBS, job_id)
                transaction.execute()


def main() -> None:
    store.delete(JOBS, RESULTS)
    store.xgroup_create(JOBS, GROUP, "0", mkstream=True)
    for number in range(100):
        store.xadd(JOBS, {"number": number})

    assert len(take("doomed")) == 5
    with ThreadPoolExecutor() as threads:
        list(threads.map(work, ["ann", "bob", "cy"], [100] * 3))

    assert store.hgetall(RESULTS) == {str(number): str(number**2) for number in range(100)}
    assert store.xpending(JOBS, GROUP)["pending"] == 0
    print("three workers did all 100 jobs, with the five that a dead worker had taken")


if __name__ == "__main__":
    main()
