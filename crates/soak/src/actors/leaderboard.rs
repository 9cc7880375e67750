//! A board too large for a snapshot to copy. Scores are exact and in order, and add up to a total
//! that is kept beside them.

use mooli_testkit::Value;

use crate::link::{Link, count};
use crate::stage::Stage;

/// Each has players of its own, so it knows their scores exactly.
const GAME_SERVERS: usize = 2;
const PLAYERS_EACH: usize = 3000;

pub fn play(stage: &Stage) -> String {
    let awarded: i64 = stage.crew(GAME_SERVERS, |number| host(stage, number)).iter().sum();
    assert_eq!(audit(&mut stage.link()), awarded, "points are lost");
    format!("{awarded} points")
}

fn host(stage: &Stage, number: usize) -> i64 {
    let (mut link, mut scores) = (stage.link(), vec![0; PLAYERS_EACH]);
    let entrants: String =
        (0..PLAYERS_EACH).map(|player| format!(" 0 {number}-{player}")).collect();
    call!(link, "ZADD board:scores{entrants}");
    stage.repeat(150, |rng| {
        let (player, points) = (rng.usize(..PLAYERS_EACH), rng.i64(1..100));
        let name = format!("{number}-{player}");
        scores[player] += points;
        let [score, _, top, rank, around] = link.transaction([
            &format!("ZINCRBY board:scores {points} {name}"),
            &format!("INCRBY board:total {points}"),
            "ZRANGE board:scores 0 9 REV WITHSCORES",
            &format!("ZREVRANK board:scores {name}"),
            &format!("ZAROUND board:scores {name} 5 REV"),
        ]);
        assert_eq!(score.integer(), scores[player], "the score of {name} is wrong");
        assert!(descending_scores(&top)[0] >= scores[player], "{name} is above the top");
        assert_eq!(around.items()[0], rank);
        assert_eq!(around.items()[1].items()[rank.integer().min(5) as usize], &*name);
        if rng.u32(..200) == 0 {
            audit(&mut link);
        }
    });
    scores.iter().sum()
}

fn descending_scores(page: &Value) -> Vec<i64> {
    let scores: Vec<_> = page.pairs().into_iter().map(|(_, score)| score.integer()).collect();
    assert!(scores.iter().rev().is_sorted(), "the board is out of order");
    scores
}

/// Reads the whole board at one instant, and returns its total.
pub fn audit(link: &mut Link) -> i64 {
    let [board, total] =
        link.transaction(["ZRANGE board:scores 0 -1 REV WITHSCORES", "GET board:total"]);
    let sum = descending_scores(&board).iter().sum();
    assert_eq!(sum, count(&total), "the scores do not add up");
    sum
}
