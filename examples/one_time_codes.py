"""One-time codes: each lives for seconds and allows one attempt."""

import os
import secrets
import time
from concurrent.futures import ThreadPoolExecutor

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)


def issue(who: str, ttl_seconds: int = 20) -> str:
    code = f"{secrets.randbelow(1_000_000):06}"
    store.set(f"example:token:auth:{who}", code, ex=ttl_seconds)
    return code


def verify(who: str, code: str) -> bool:
    # GET then DEL would let two requests use one code, and GET alone would allow guessing.
    expected = store.getdel(f"example:token:auth:{who}")
    return expected is not None and secrets.compare_digest(str(expected).encode(), code.encode())


def main() -> None:
    code = issue("ada")
    with ThreadPoolExecutor(20) as threads:
        assert sum(threads.map(verify, ["ada"] * 20, [code] * 20)) == 1

    code = issue("ada")
    assert not verify("ada", "a guess")
    assert not verify("ada", code)

    code = issue("ada", ttl_seconds=1)
    time.sleep(1.1)
    assert not verify("ada", code)
    print("a code worked once in 20 tries, and not after a wrong guess or its deadline")


if __name__ == "__main__":
    main()
