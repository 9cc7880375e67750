use mooli_transcript::transcript;

#[test]
fn zadd_obeys_its_conditions() {
    transcript(
        r#"
        > ZADD z XX 1 a
        (integer) 0
        > EXISTS z
        (integer) 0
        > ZADD z 1 a 2 b 3 a
        (integer) 2
        > ZADD z NX 9 a 4 c
        (integer) 1
        > ZADD z GT CH 1 a 5 b 6 d
        (integer) 2
        > ZADD z LT XX CH 1 a 9 b 0 e
        (integer) 1
        > ZADD z GT INCR 0 a
        (nil)
        > ZADD z INCR 0.1 a
        "1.1"
        > ZINCRBY z 0.2 fresh
        "0.2"
        > ZRANGE z 0 -1 WITHSCORES
        ["fresh", "0.2", "a", "1.1", "c", "4", "b", "5", "d", "6"]
        > ZMSCORE z a nobody
        ["1.1", nil]
        > ZREM z a a nobody
        (integer) 1
        > ZCARD z
        (integer) 4
        "#,
    );
}

#[test]
fn a_long_zadd_to_a_new_key_acts_member_by_member() {
    transcript(
        r#"
        > ZADD distinct 8 a 7 b 6 c 5 d 4 e 3 f -0 h 0 g
        (integer) 8
        > ZRANK distinct h WITHSCORE
        [1, "0"]
        > ZADD repeated CH 8 a 7 b 6 c 5 d 4 e 3 f 2 g 1 a
        (integer) 8
        > ZSCORE repeated a
        "1"
        > ZADD first NX 8 a 7 b 6 c 5 d 4 e 3 f 2 g 1 a
        (integer) 7
        > ZSCORE first a
        "8"
        > ZADD none XX 8 a 7 b 6 c 5 d 4 e 3 f 2 g 1 h
        (integer) 0
        "#,
    );
}

#[test]
fn a_refused_zadd_changes_nothing() {
    transcript(
        r#"
        > ZADD z inf a
        (integer) 1
        > ZADD z 1 b nan c
        (error) ERR value is not a valid float
        > ZADD z 1 b 2
        (error) ERR syntax error
        > ZADD z NX XX 1 b
        (error) ERR XX and NX options at the same time are not compatible
        > ZADD z NX GT 1 b
        (error) ERR GT, LT, and/or NX options at the same time are not compatible
        > ZADD z INCR 1 b 2 c
        (error) ERR INCR option supports a single increment-element pair
        > ZINCRBY z -inf a
        (error) ERR resulting score is not a number (NaN)
        > ZRANGE z 0 -1 WITHSCORES
        ["a", "inf"]
        > SET text x
        OK
        > ZADD text x a
        (error) ERR value is not a valid float
        > ZADD text 1 a
        (error) WRONGTYPE Operation against a key holding the wrong kind of value
        @ effects
        ZADD z inf a
        SET text x
        "#,
    );
}

#[test]
fn ranks_count_from_either_end() {
    transcript(
        r#"
        > ZADD z 1 b 1 a 2 c
        (integer) 3
        > ZRANK z b
        (integer) 1
        > ZREVRANK z a WITHSCORE
        [2, "1"]
        > ZRANK z x
        (nil)
        > ZRANK z x WITHSCORE
        (nil array)
        > ZRANK z a WITHSCORES
        (error) ERR syntax error
        > ZRANK z a WITHSCORE x
        (error) ERR wrong number of arguments for 'zrank' command
        > ZRANGE z -2 9223372036854775807
        ["b", "c"]
        > ZRANGE z -9223372036854775808 0 REV
        ["c"]
        > ZREVRANGE z 1 -1
        ["b", "a"]
        > ZRANGE z 2 1
        []
        > ZRANGE z 0 -1 LIMIT 0 1
        (error) ERR syntax error, LIMIT is only supported in combination with either BYSCORE or BYLEX
        > ZREMRANGEBYRANK z 0 -2
        (integer) 2
        > ZREMRANGEBYRANK z 0 -1
        (integer) 1
        > EXISTS z
        (integer) 0
        "#,
    );
}

#[test]
fn score_ranges_page_in_both_directions() {
    transcript(
        r#"
        > ZADD z -inf low 1 a 2 b 2 c 3 d inf high
        (integer) 6
        > ZRANGEBYSCORE z (1 3
        ["b", "c", "d"]
        > ZRANGE z (inf (-inf BYSCORE REV LIMIT 1 2 WITHSCORES
        ["c", "2", "b", "2"]
        > ZREVRANGEBYSCORE z 2 -inf LIMIT 1 -1
        ["b", "a", "low"]
        > ZRANGEBYSCORE z -inf inf LIMIT -1 2
        []
        > ZRANGEBYSCORE z 1 3 REV
        (error) ERR syntax error
        > ZCOUNT z inf inf
        (integer) 1
        > ZCOUNT z 3 1
        (integer) 0
        > ZCOUNT z a b
        (error) ERR min or max is not a float
        > ZRANGESTORE copy z 2 3 BYSCORE LIMIT 1 5
        (integer) 2
        > ZRANGE copy 0 -1 WITHSCORES
        ["c", "2", "d", "3"]
        > ZRANGESTORE copy missing 0 -1
        (integer) 0
        > EXISTS copy
        (integer) 0
        > ZREMRANGEBYSCORE z -inf (3
        (integer) 4
        "#,
    );
}

#[test]
fn member_ranges_compare_bytes() {
    transcript(
        r#"
        > ZADD z 0 a 0 ab 0 b 0 B 0 10 0 9
        (integer) 6
        > ZRANGEBYLEX z - (b
        ["10", "9", "B", "a", "ab"]
        > ZREVRANGEBYLEX z + [a LIMIT 1 5
        ["ab", "a"]
        > ZLEXCOUNT z + -
        (integer) 0
        > ZLEXCOUNT z - -
        (integer) 0
        > ZRANGEBYLEX z a +
        (error) ERR min or max not valid string range item
        > ZRANGE z - + BYLEX WITHSCORES
        (error) ERR syntax error, WITHSCORES not supported in combination with BYLEX
        > ZREMRANGEBYLEX z (9 [ab
        (integer) 3
        > ZRANGE z 0 -1
        ["10", "9", "b"]
        "#,
    );
}

#[test]
fn sets_combine_with_weights() {
    transcript(
        r#"
        > ZADD x 1 a 2 b inf 7
        (integer) 3
        > ZADD y 10 b 20 c -inf 7
        (integer) 3
        > SADD plain 7 b
        (integer) 2
        > ZUNION 3 x y missing WITHSCORES
        ["7", "0", "a", "1", "b", "12", "c", "20"]
        > ZINTER 3 x y plain WEIGHTS 1 0.5 3 AGGREGATE MAX WITHSCORES
        ["b", "5", "7", "inf"]
        > ZUNION 2 x plain WEIGHTS 0 -1 AGGREGATE MIN WITHSCORES
        ["7", "-1", "b", "-1", "a", "0"]
        > ZUNION 2 x y WEIGHTS 2 3 AGGREGATE COUNT WITHSCORES
        ["a", "2", "c", "3", "7", "5", "b", "5"]
        > ZDIFF 2 x plain WITHSCORES
        ["a", "1"]
        > ZINTERCARD 2 x y LIMIT 1
        (integer) 1
        > ZINTERCARD 2 x y LIMIT 0
        (integer) 2
        > ZADD wide 1 a 2 b 3 c 4 d 5 e 6 f 7 7 8 g 9 h 10 i 11 j 12 k
        (integer) 12
        > ZDIFF 3 wide plain y
        ["a", "d", "e", "f", "g", "h", "i", "j", "k"]
        > EXPIRE x 100
        (integer) 1
        > ZUNIONSTORE x 2 x x
        (integer) 3
        > TTL x
        (integer) -1
        > ZINTERSTORE plain 2 x y
        (integer) 2
        > TYPE plain
        zset
        > ZDIFFSTORE x 2 x x
        (integer) 0
        > EXISTS x
        (integer) 0
        "#,
    );
}

#[test]
fn combinations_refuse_bad_calls() {
    transcript(
        r#"
        > SET text x
        OK
        > ZUNION 0 a
        (error) ERR at least 1 input key is needed for 'zunion' command
        > ZUNION 2 a
        (error) ERR syntax error
        > ZINTER 2 missing text nonsense
        (error) WRONGTYPE Operation against a key holding the wrong kind of value
        > ZUNION 1 a WEIGHTS nan
        (error) ERR weight value is not a float
        > ZUNION 2 a b WEIGHTS x
        (error) ERR syntax error
        > ZDIFF 1 a WEIGHTS 1
        (error) ERR syntax error
        > ZUNIONSTORE d 1 a WITHSCORES
        (error) ERR syntax error
        > ZINTERCARD 1 a LIMIT -1
        (error) ERR LIMIT can't be negative
        "#,
    );
}

#[test]
fn pops_take_from_either_end() {
    transcript(
        r#"
        > ZADD z 1 a 2 b 3 c 4 d 5 e
        (integer) 5
        > ZPOPMIN z
        ["a", "1"]
        > ZPOPMAX z 2
        ["e", "5", "d", "4"]
        > ZPOPMIN z 0
        []
        > ZPOPMIN z -1
        (error) ERR value is out of range, must be positive
        > ZMPOP 0 z MIN
        (error) ERR numkeys should be greater than 0
        > ZMPOP 1 z MIN COUNT 0
        (error) ERR count should be greater than 0
        > ZMPOP 2 missing z MAX COUNT 9
        ["z", [["c", "3"], ["b", "2"]]]
        > ZMPOP 1 z MIN
        (nil array)
        > ZPOPMIN z
        []
        @ effects
        ZADD z 1 a 2 b 3 c 4 d 5 e
        ZPOPMIN z
        ZPOPMAX z 2
        ZPOPMAX z 2
        "#,
    );
}

#[test]
fn waiters_are_served_oldest_first() {
    transcript(
        r#"
        a> BZPOPMAX other z 0
        b> BZMPOP 0 1 z MIN COUNT 5
        c> BZPOPMIN z 0
        > ZADD z 1 x 2 y 3 w
        (integer) 3
        a<
        ["z", "w", "3"]
        b<
        ["z", [["x", "1"], ["y", "2"]]]
        c<
        @ effects
        ZADD z 1 x 2 y 3 w
        ZPOPMAX z
        ZPOPMIN z 2
        > MULTI
        OK
        > BZPOPMIN z 0
        QUEUED
        > EXEC
        [(nil array)]
        > BZPOPMIN z -1
        (error) ERR timeout is negative
        "#,
    );
}

#[test]
fn resp3_pairs_members_with_doubles() {
    transcript(
        r#"
        > HELLO 3
        {...}
        > ZADD z 1.5 a 2 b 3 c
        (integer) 3
        > ZSCORE z a
        (double) 1.5
        > ZRANGE z 0 1 WITHSCORES
        [["a", (double) 1.5], ["b", (double) 2]]
        > ZPOPMAX z
        ["c", (double) 3]
        > ZPOPMAX z 1
        [["b", (double) 2]]
        > ZRANDMEMBER z -2 WITHSCORES
        [["a", (double) 1.5], ["a", (double) 1.5]]
        > ZSCAN z 0
        ["0", ["a", "1.5"]]
        > BZPOPMIN z 0
        ["z", "a", (double) 1.5]
        "#,
    );
}

#[test]
fn browsing_respects_counts_and_patterns() {
    transcript(
        r#"
        > ZADD z 1 a 2.5 b 3 c
        (integer) 3
        > ZSCAN z 0 MATCH [bc]
        ["0", ["b", "2.5", "c", "3"]]
        > ZSCAN missing 0
        ["0", []]
        > ZRANDMEMBER missing
        (nil)
        > ZRANDMEMBER missing 3
        []
        > ZRANDMEMBER z 0
        []
        > ZRANDMEMBER z 5 WITHSCORES
        ["c", "3", "b", "2.5", "a", "1"]
        > ZRANDMEMBER z 1 x
        (error) ERR syntax error
        > ZRANDMEMBER z -9223372036854775807 WITHSCORES
        (error) ERR value is out of range
        > ZRANDMEMBER z -9223372036854775807
        (error) ERR ...
        > ZREM z a b
        (integer) 2
        > ZRANDMEMBER z
        "c"
        > ZRANDMEMBER z -3
        ["c", "c", "c"]
        "#,
    );
}

#[test]
fn large_sets_of_either_kind_are_combined_in_full_or_to_a_limit() {
    let multiples = |step: usize, score: &str| {
        (0..3000).step_by(step).map(|number| format!(" {score} m{number}")).collect::<String>()
    };
    for (prefix, score) in [("Z", "1"), ("S", "")] {
        let [twos, threes, fives] = [2, 3, 5].map(|step| multiples(step, score));
        let count = if prefix == "Z" { "3" } else { "" };
        transcript(&format!(
            "
            > {prefix}ADD twos{twos}
            (integer) 1500
            > {prefix}ADD threes{threes}
            (integer) 1000
            > {prefix}ADD fives{fives}
            (integer) 600
            > {prefix}INTERSTORE all {count} twos threes fives
            (integer) 100
            > {prefix}DIFFSTORE rest {count} twos threes fives
            (integer) 800
            > {prefix}INTERCARD 2 all rest LIMIT 1
            (integer) 0
            > {prefix}INTERCARD 2 twos threes LIMIT 1
            (integer) 1
            > {prefix}INTERCARD 2 twos threes LIMIT 77
            (integer) 77
            > {prefix}INTERCARD 2 twos threes LIMIT 501
            (integer) 500
            "
        ));
    }
}
