"""Chat rooms: a room's channel and history share a hash tag, and so a slot and a shard.

One script therefore stores a message and publishes it, and no other shard hears of it. Pub/sub
forgets what a listener has missed, so each message carries its place in the history.
"""

import json
import os
import time
import uuid

from redis.cluster import RedisCluster

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:7000")

SAY = """
local id = redis.call('XADD', KEYS[1], 'MAXLEN', '~', 1000, '*', 'text', ARGV[1])
redis.call('SPUBLISH', KEYS[2], cjson.encode({id = id, text = ARGV[1]}))
"""

store = RedisCluster.from_url(URL, decode_responses=True)


def names(room: str) -> tuple[str, str]:
    return f"example:room:{{{room}}}:history", f"example:room:{{{room}}}:live"


def say(room: str, text: str) -> None:
    store.eval(SAY, 2, *names(room), text)


class Member:
    def __init__(self, room: str) -> None:
        self.history, self.channel = names(room)
        self.last_id = "0-0"

    def join(self) -> list[str]:
        """Subscribes first and then reads what was missed, so that nothing falls between."""
        self.feed = store.pubsub()
        self.feed.ssubscribe(self.channel)
        self.wait_for("ssubscribe")
        missed = store.xrange(self.history, f"({self.last_id}") or []
        return [self.note(str(place), str((fields or {})["text"])) for place, fields in missed]

    def listen(self) -> str:
        """The next message, passing over those that the history has already given."""
        while True:
            message = json.loads(self.wait_for("smessage"))
            if order(message["id"]) > order(self.last_id):
                return self.note(message["id"], message["text"])

    def note(self, place: str, text: str) -> str:
        self.last_id = place
        return text

    def wait_for(self, kind: str) -> str:
        deadline = time.monotonic() + 10
        while time.monotonic() < deadline:
            event = self.feed.get_sharded_message(timeout=0.1)  # type: ignore[no-untyped-call]
            if event and event["type"] == kind:
                return str(event["data"])
        raise TimeoutError(kind)


def order(place: str) -> list[int]:
    return [int(part) for part in place.split("-")]


def main() -> None:
    room, other_room = uuid.uuid4().hex, uuid.uuid4().hex
    ada = Member(room)
    say(room, "anyone here?")
    assert ada.join() == ["anyone here?"]
    say(other_room, "not for Ada")
    say(room, "welcome")
    assert ada.listen() == "welcome"

    ada.feed.close()
    say(room, "she has left")
    assert ada.join() == ["she has left"]
    say(room, "welcome back")
    assert ada.listen() == "welcome back"

    ada.feed.close()
    store.delete(names(room)[0], names(other_room)[0])
    print("a member heard her own room only, and missed nothing while she was away")


if __name__ == "__main__":
    main()
