"""Celery with the server as broker and result store, and a worker in its own process."""

import os
import subprocess
import sys
from pathlib import Path

from celery import Celery, chain, chord, group

URL = os.environ["REDIS_URL"]
PATIENCE_SECONDS = 60
app = Celery("celery_tasks", broker=f"{URL}/0", backend=f"{URL}/1")
app.conf.task_acks_late = True


@app.task
def square(number):
    return number * number


@app.task
def total(numbers):
    return sum(numbers)


@app.task(bind=True, max_retries=5)
def flaky(self):
    if self.request.retries < 2:
        raise self.retry(countdown=0.05)
    return self.request.retries


@app.task
def broken():
    raise ValueError("always")


def check(early):
    def result(promise, **options):
        return promise.get(timeout=PATIENCE_SECONDS, **options)

    squares = [number * number for number in range(100)]
    assert result(early) == 49
    assert result(group(square.s(number) for number in range(100)).delay()) == squares
    assert result(chord((square.s(n) for n in range(100)), total.s()).delay()) == sum(squares)
    assert result(chain(square.s(2), square.s(), square.s()).delay()) == 256
    assert result(square.apply_async((3,), countdown=0.3, priority=5)) == 9
    assert result(flaky.delay()) == 2
    assert isinstance(result(broken.delay(), propagate=False), ValueError)
    assert app.control.ping(timeout=PATIENCE_SECONDS, limit=1)


def main():
    early = square.delay(7)
    command = [sys.executable, "-m", "celery", "--app", "celery_tasks", "--quiet", "worker"]
    command += ["--concurrency", "2", "--without-mingle", "--loglevel", "critical"]
    with subprocess.Popen(command, cwd=Path(__file__).parent) as worker:
        try:
            check(early)
        finally:
            worker.terminate()
    print("groups, chords, chains, countdowns, retries and broadcasts all worked")


if __name__ == "__main__":
    main()
