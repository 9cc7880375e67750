"""Sessions that several web servers share, and that end after a time without use."""

import json
import os
import secrets
import time

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
IDLE_SECONDS = 1800


class WebServer:
    def __init__(self) -> None:
        self.store = redis.Redis.from_url(URL)

    def log_in(self, user: str) -> str:
        token = secrets.token_urlsafe(32)
        self.store.set(f"example:session:{token}", json.dumps({"user": user}), ex=IDLE_SECONDS)
        return token

    def user_of(self, token: str) -> str | None:
        # GET and EXPIRE in one step. Writing the session back could undo a logout.
        session = self.store.getex(f"example:session:{token}", ex=IDLE_SECONDS)
        return str(json.loads(session)["user"]) if session else None

    def log_out(self, token: str) -> None:
        self.store.delete(f"example:session:{token}")


def main() -> None:
    first, second = WebServer(), WebServer()
    active, idle = first.log_in("ada"), first.log_in("grace")
    store = first.store
    assert 0 < store.ttl(f"example:session:{idle}") <= IDLE_SECONDS

    # Skip ahead, to when one session has half of its time left and the other none.
    store.expire(f"example:session:{active}", IDLE_SECONDS // 2)
    store.pexpire(f"example:session:{idle}", 1)
    time.sleep(0.01)
    assert second.user_of(active) == "ada"
    assert store.ttl(f"example:session:{active}") > IDLE_SECONDS // 2
    assert second.user_of(idle) is None

    second.log_out(active)
    assert first.user_of(active) is None
    print("use kept one session alive, the idle one ended, and logout held on both servers")


if __name__ == "__main__":
    main()
