"""PHP sessions: two web servers run php/index.php and share its sessions through phpredis."""

import contextlib
import os
import re
import subprocess
import urllib.request
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from http.cookiejar import CookieJar
from pathlib import Path
from urllib.parse import urlsplit

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)

PHP_INI = {
    "session.save_handler": "redis",
    "session.save_path": f'"tcp://{urlsplit(URL).netloc}?prefix=example:php:"',
    "session.gc_maxlifetime": "600",
    # Off by default, which lets concurrent requests overwrite each other's changes.
    "redis.session.locking_enabled": "1",
    "redis.session.lock_retries": "-1",
    "redis.session.lock_expire": "30",
}


@contextlib.contextmanager
def web_server() -> Iterator[str]:
    settings = [f"-d{name}={value}" for name, value in PHP_INI.items()]
    command = ["php", *settings, "-q", "-S", "127.0.0.1:0"]
    folder = Path(__file__).with_name("php")
    with subprocess.Popen(command, cwd=folder, stderr=subprocess.PIPE, text=True) as php:
        try:
            # It names the port that it has taken once it listens.
            links = (re.search(r"http://[\d.:]+", line) for line in php.stderr or [])
            yield next(filter(None, links))[0] + "/"
        finally:
            php.terminate()


def main() -> None:
    cookies = CookieJar()
    browser = urllib.request.build_opener(
        urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor(cookies)
    )

    def visit(url: str) -> str:
        with browser.open(url, timeout=30) as response:
            return str(response.read().decode())

    with web_server() as first, web_server() as second, ThreadPoolExecutor(4) as threads:
        assert [visit(first), visit(second)] == ["1", "2"]
        assert sorted(map(int, threads.map(visit, [first, second] * 20))) == list(range(3, 43))

        key = f"example:php:{next(iter(cookies)).value}"
        assert 0 < store.ttl(key) <= 600
        assert visit(second + "?logout") == "bye"
        assert not store.exists(key)
        assert visit(first) == "1"
    print("two PHP servers counted 42 visits in one session, and logout ended it on both")


if __name__ == "__main__":
    main()
