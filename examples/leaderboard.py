"""A leaderboard: the top ten, and a player's rank with the five players on either side."""

import os
import random

import redis

URL = os.getenv("REDIS_URL", "redis://127.0.0.1:6379")
store = redis.Redis.from_url(URL, decode_responses=True)

BOARD = "example:leaderboard"


def between(first: int, last: int) -> list[str]:
    """Return the players at these ranks, the best being rank 0."""
    return [str(player) for player in store.zrange(BOARD, first, last, desc=True)]


def around(player: str) -> tuple[int, list[str]]:
    rank = store.zrevrank(BOARD, player)
    if not isinstance(rank, int):
        raise KeyError(player)
    # A negative start would count from the bottom of the board.
    return rank, between(max(0, rank - 5), rank + 5)


def main() -> None:
    store.delete(BOARD)
    scores = {f"player{number}": random.randrange(1000) for number in range(10_000)}
    store.zadd(BOARD, scores)
    for player in random.choices(list(scores), k=500):
        scores[player] += 25
        assert store.zincrby(BOARD, 25, player) == scores[player]

    # Equal scores are ordered by name.
    ranking = sorted(scores, key=lambda player: (scores[player], player), reverse=True)
    assert between(0, 9) == ranking[:10]
    assert around(ranking[4321]) == (4321, ranking[4316:4327])
    assert around(ranking[2]) == (2, ranking[:8])
    print(f"{ranking[0]} leads 10,000 players with {scores[ranking[0]]} points")


if __name__ == "__main__":
    main()
