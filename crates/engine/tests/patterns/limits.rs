use fastrand::Rng;
use mooli_transcript::{Rig, transcript};

/// A limiter that knows only how much it would admit at a time, and finds the rest by trying.
trait Model {
    fn room(&self, now: u64) -> u64;
    fn take(&mut self, now: u64, cost: u64);
}

struct Fixed {
    limit: u64,
    window: u64,
    end: u64,
    used: u64,
}

impl Model for Fixed {
    fn room(&self, now: u64) -> u64 {
        self.limit - if now < self.end { self.used } else { 0 }
    }

    fn take(&mut self, now: u64, cost: u64) {
        if now >= self.end {
            (self.end, self.used) = (now + self.window, 0);
        }
        self.used += cost;
    }
}

struct Sliding {
    limit: u64,
    window: u64,
    log: Vec<(u64, u64)>,
}

impl Model for Sliding {
    fn room(&self, now: u64) -> u64 {
        let recent = self.log.iter().rev().take_while(|(at, _)| now < at + self.window);
        self.limit - recent.map(|(_, cost)| cost).sum::<u64>()
    }

    fn take(&mut self, now: u64, cost: u64) {
        self.log.push((now, cost));
    }
}

/// Amounts are in millionths of a token.
struct Bucket {
    capacity: u64,
    per_ms: u64,
    level: u64,
    at: u64,
}

impl Bucket {
    fn level(&self, now: u64) -> u64 {
        (self.level + (now - self.at) * self.per_ms).min(self.capacity * 1_000_000)
    }
}

impl Model for Bucket {
    fn room(&self, now: u64) -> u64 {
        self.level(now) / 1_000_000
    }

    fn take(&mut self, now: u64, cost: u64) {
        (self.level, self.at) = (self.level(now) - cost * 1_000_000, now);
    }
}

fn compare(command: &str, limit: u64, mut model: impl Model, rng: &mut Rng) {
    let (mut rig, mut now) = (Rig::new(|_| {}), 0);
    for step in 0..400 {
        let pause = if rng.u8(..50) == 0 { rng.u64(..200) } else { rng.u64(..4) };
        rig.advance(pause);
        now += pause;
        let cost = if rng.u8(..8) == 0 { rng.u64(1..=limit + 1) } else { 1 };
        let allowed = model.room(now) >= cost;
        if allowed {
            model.take(now, cost);
        }
        let wait_for =
            |amount| (0..).find(|&wait| model.room(now + wait as u64) >= amount).unwrap();
        let retry: i64 = if allowed {
            0
        } else if cost > limit {
            -1
        } else {
            wait_for(cost)
        };
        let expected = [allowed.into(), model.room(now) as i64, retry, wait_for(limit)];
        let actual = rig.send("", &format!("{command} COST {cost}"));
        assert_eq!(actual, [format!("{expected:?}")], "{command}, step {step}");
    }
    rig.check_replay(|_| {});
    rig.advance(5000);
    assert_eq!(rig.send("", "EXISTS k"), ["(integer) 0"]);
}

#[test]
fn each_limiter_matches_its_model() {
    let rng = &mut Rng::with_seed(8);
    for (limit, window, per_ms) in [(1, 1, 1_000_000), (5, 30, 33_333), (60, 70, 412_345)] {
        let fixed = Fixed { limit, window, end: 0, used: 0 };
        compare(&format!("LIMIT.FIXED k {limit} {window}"), limit, fixed, rng);
        let sliding = Sliding { limit, window, log: Vec::new() };
        compare(&format!("LIMIT.SLIDING k {limit} {window}"), limit, sliding, rng);
        let bucket = Bucket { capacity: limit, per_ms, level: limit * 1_000_000, at: 0 };
        let rate = format!("{}.{:03}", per_ms / 1000, per_ms % 1000);
        compare(&format!("LIMIT.BUCKET k {limit} {rate}"), limit, bucket, rng);
    }
}

#[test]
fn a_long_sliding_window_logs_only_its_last_mark_and_sheds_old_ones() {
    let mut rig = Rig::new(|_| {});
    for _ in 0..500 {
        rig.advance(1);
        rig.send("", "LIMIT.SLIDING k 1000 100");
    }
    let rewrites = rig.effects().iter().filter(|line| line.starts_with("SET ")).count();
    assert!(rewrites < 15, "{rewrites}");
    let len: usize = rig.send("", "STRLEN k")[0]["(integer) ".len()..].parse().unwrap();
    assert!(len <= 4 + 16 * 201, "{len}");
}

#[test]
fn rates_may_be_fractions_in_any_spelling() {
    transcript(
        r#"
        > LIMIT.BUCKET a 1 0.016666666666666666
        [1, 0, 0, 60000]
        > LIMIT.BUCKET b 1 1e-05
        [1, 0, 0, 100000000]
        > LIMIT.BUCKET c 9007199254740991 9007199254740991 COST 9007199254740991
        [1, 0, 0, 1000]
        > LIMIT.BUCKET d 2 .5
        [1, 1, 0, 2000]
        "#,
    );
}

#[test]
fn throttle_answers_as_redis_cell_does() {
    transcript(
        r#"
        > CL.THROTTLE k 15 30 60
        [0, 16, 15, -1, 2]
        > CL.THROTTLE k 15 30 60 15
        [0, 16, 0, -1, 32]
        > CL.THROTTLE k 15 30 60
        [1, 16, 0, 2, 32]
        @ advance 1999ms
        > CL.THROTTLE k 15 30 60
        [1, 16, 0, 1, 31]
        @ advance 1ms
        > CL.THROTTLE k 15 30 60 0
        [0, 16, 1, -1, 30]
        > CL.THROTTLE k 15 30 60 17
        [1, 16, 1, -1, 30]
        > CL.THROTTLE k 15 30 60
        [0, 16, 0, -1, 32]
        > PTTL k
        (integer) 32000
        "#,
    );
}

#[test]
fn bad_calls_and_refused_requests_change_nothing() {
    transcript(
        r#"
        > SET text 12
        OK
        > RPUSH list a
        (integer) 1
        > LIMIT.FIXED k 0 10
        (error) ERR limit must be an integer from 1 to 9007199254740991
        > LIMIT.SLIDING k 1 9223372036854775807
        (error) ERR window must be ...
        > LIMIT.FIXED k 1 10 COST -1
        (error) ERR cost must be ...
        > LIMIT.FIXED k 1 10 COST
        (error) ERR syntax error
        > LIMIT.BUCKET k 1 0
        (error) ERR refill-per-second must be ...
        > LIMIT.BUCKET k 1 -1
        (error) ERR refill-per-second must be ...
        > LIMIT.BUCKET k 1 inf
        (error) ERR refill-per-second must be ...
        > LIMIT.BUCKET k 9007199254740991 0.5
        (error) ERR the rate is too low...
        > CL.THROTTLE k 9007199254740991 1 1
        (error) ERR the rate is too low...
        > CL.THROTTLE k 1 2000000000 1
        (error) ERR the rate is more than one per nanosecond
        > CL.THROTTLE k 1 0 1
        (error) ERR count must be ...
        > LIMIT.SLIDING k 1 10 COST 2
        [0, 1, -1, 0]
        > LIMIT.FIXED text 1 10
        (error) ERR the key holds a string that is not this kind of limiter
        > LIMIT.SLIDING text 1 10
        (error) ERR the key holds ...
        > LIMIT.BUCKET text 1 10
        (error) ERR the key holds ...
        > CL.THROTTLE list 1 1 1
        (error) WRONGTYPE ...
        @ effects
        SET text 12
        RPUSH list a
        "#,
    );
}
