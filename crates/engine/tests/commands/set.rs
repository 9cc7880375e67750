use std::collections::BTreeMap;

use mooli_transcript::{Rig, transcript};

#[test]
fn members_come_and_go() {
    transcript(
        r#"
        > SADD s 3 1 2 1
        (integer) 3
        > SADD s 01
        (integer) 1
        > SMEMBERS s
        ["1", "2", "3", "01"]
        > SMISMEMBER s 1 +1 01
        [1, 0, 1]
        > SSCAN s 0 MATCH *1
        ["0", ["1", "01"]]
        > SET text x
        OK
        > SMOVE missing text 1
        (integer) 0
        > SMOVE s text 1
        (error) WRONGTYPE ...
        > SMOVE s t 1
        (integer) 1
        > SREM s 2 3 01 9
        (integer) 3
        > EXISTS s t
        (integer) 1
        "#,
    );
}

#[test]
fn algebra_treats_a_missing_key_as_empty() {
    transcript(
        r#"
        > SADD a 1 2 3 4 5 6
        (integer) 6
        > SADD b 2 9
        (integer) 2
        > SADD c 2 3
        (integer) 2
        > SINTER a b c a
        ["2"]
        > SUNION c missing b
        ["2", "3", "9"]
        > SDIFF a b missing c
        ["1", "4", "5", "6"]
        > SDIFF a a
        []
        > SINTERCARD 2 a a LIMIT 4
        (integer) 4
        > SET text x EX 50
        OK
        > SINTER missing text
        (error) WRONGTYPE ...
        > SUNIONSTORE text b c
        (integer) 3
        > TTL text
        (integer) -1
        > SINTERSTORE a a missing
        (integer) 0
        > EXISTS a
        (integer) 0
        "#,
    );
}

#[test]
fn chance_is_logged_as_its_outcome() {
    transcript(
        r#"
        > SADD s a b c d e f
        (integer) 6
        > SPOP s
        "..."
        > SPOP s 2
        ["...", "..."]
        > SPOP s 0
        []
        > SADD t a
        (integer) 1
        > SRANDMEMBER t -2
        ["a", "a"]
        > SRANDMEMBER t -9000000000000
        (error) ERR value is out of range
        > SPOP t 9223372036854775807
        ["a"]
        @ effects
        SADD s a b c d e f
        SREM s ...
        SREM s ... ...
        SADD t a
        DEL t
        "#,
    );
}

#[test]
fn every_way_of_drawing_is_fair() {
    for (size, count) in [(20, 5), (20, -5), (600, 100), (600, 400), (600, -100)] {
        let mut rig = Rig::new(|_| {});
        let members: Vec<_> = (0..size).map(|id| format!("m{id}")).collect();
        rig.send("", &format!("SADD s {}", members.join(" ")));
        let (mut totals, drawn) = (BTreeMap::new(), i32::abs(count));
        for _ in 0..size * 60 / drawn {
            let line = rig.send("", &format!("SRANDMEMBER s {count}")).remove(0);
            let mut items: Vec<_> = line.trim_matches(['[', ']']).split(", ").collect();
            items.iter().for_each(|item| *totals.entry(item.to_string()).or_insert(0) += 1);
            if count > 0 {
                items.sort_unstable();
                items.dedup();
            }
            assert_eq!(items.len(), drawn as usize);
        }
        assert_eq!(totals.len(), size as usize);
        assert!(totals.values().all(|total| (25..105).contains(total)), "{count} of {size}");
    }
}
