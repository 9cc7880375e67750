//! Each of mooli's own commands beside its portable recipe, from the `redis` crate.
//!
//! Run it with `cargo run --example patterns`. `REDIS_URL` names the server.

use std::time::Duration;
use std::{env, thread};

use redis::{Client, Connection, RedisResult, cmd, pipe};

const LIMIT: u64 = 3;
const TTL_MS: u64 = 60_000;

type Limiter = fn(&mut Connection, &str) -> RedisResult<bool>;

fn limit(db: &mut Connection, command: &str, key: &str, pace: f64) -> RedisResult<bool> {
    let (allowed, _remaining, _retry_ms, _reset_ms): (bool, u64, i64, u64) =
        cmd(command).arg((key, LIMIT, pace.to_string())).query(db)?;
    Ok(allowed)
}

fn portable_fixed(db: &mut Connection, key: &str) -> RedisResult<bool> {
    let (count, _): (u64, bool) =
        pipe().atomic().incr(key, 1).cmd("PEXPIRE").arg((key, TTL_MS, "NX")).query(db)?;
    Ok(count <= LIMIT)
}

fn portable_sliding(db: &mut Connection, key: &str) -> RedisResult<bool> {
    const SCRIPT: &str = "
        local clock = redis.call('TIME')
        local now = clock[1] * 1e6 + clock[2]
        redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now - ARGV[2] * 1000)
        local used = redis.call('ZCARD', KEYS[1])
        if used >= tonumber(ARGV[1]) then return 0 end
        redis.call('ZADD', KEYS[1], now, clock[1] .. ':' .. clock[2] .. ':' .. used)
        redis.call('PEXPIRE', KEYS[1], ARGV[2])
        return 1";
    cmd("EVAL").arg((SCRIPT, 1, key, LIMIT, TTL_MS)).query(db)
}

/// The key holds the time at which the bucket will be full again.
fn portable_bucket(db: &mut Connection, key: &str) -> RedisResult<bool> {
    const SCRIPT: &str = "
        local clock = redis.call('TIME')
        local now, per_token = clock[1] * 1000 + clock[2] / 1000, 1000 / ARGV[2]
        local lack = math.max(0, (redis.call('GET', KEYS[1]) or 0) - now) + per_token
        if lack > ARGV[1] * per_token then return 0 end
        redis.call('SET', KEYS[1], now + lack, 'PX', math.ceil(lack))
        return 1";
    cmd("EVAL").arg((SCRIPT, 1, key, LIMIT, 0.05)).query(db)
}

fn rate_limits(db: &mut Connection) -> RedisResult<()> {
    let limiters: [Limiter; 7] = [
        |db, key| limit(db, "LIMIT.FIXED", key, TTL_MS as f64),
        portable_fixed,
        |db, key| limit(db, "LIMIT.SLIDING", key, TTL_MS as f64),
        portable_sliding,
        |db, key| limit(db, "LIMIT.BUCKET", key, 0.05),
        portable_bucket,
        |db, key| Ok(cmd("CL.THROTTLE").arg((key, LIMIT - 1, 1, 20)).query::<[i64; 5]>(db)?[0] == 0),
    ];
    for (number, allow) in limiters.iter().enumerate() {
        let key = format!("example:rust:limit:{number}");
        let answers = (0..=LIMIT).map(|_| allow(db, &key)).collect::<RedisResult<Vec<_>>>()?;
        assert_eq!(answers, [true, true, true, false], "{key}");
    }
    Ok(())
}

/// It has no token, and a client that finds it taken has to poll.
fn portable_lock(db: &mut Connection, key: &str, owner: &str) -> RedisResult<bool> {
    cmd("SET").arg((key, owner, "NX", "PX", TTL_MS)).query(db)
}

fn portable_unlock(db: &mut Connection, key: &str, owner: &str) -> RedisResult<bool> {
    const SCRIPT: &str =
        "return redis.call('GET', KEYS[1]) == ARGV[1] and redis.call('DEL', KEYS[1]) or 0";
    cmd("EVAL").arg((SCRIPT, 1, key, owner)).query(db)
}

fn locks(db: &mut Connection) -> RedisResult<()> {
    let key = "example:rust:lock";
    let overdue: Option<u64> = cmd("LOCK.ACQUIRE").arg((key, "ann", 50)).query(db)?;
    let successor: Option<u64> =
        cmd("LOCK.ACQUIRE").arg((key, "bob", TTL_MS, "WAIT", 60_000)).query(db)?;
    assert!(overdue.is_some() && successor > overdue);
    assert!(!cmd("LOCK.EXTEND").arg((key, "ann", TTL_MS)).query::<bool>(db)?);

    assert!(!portable_lock(db, key, "eve")?);
    assert!(cmd("LOCK.RELEASE").arg((key, "bob")).query::<bool>(db)?);
    assert!(portable_lock(db, key, "eve")? && portable_unlock(db, key, "eve")?);
    Ok(())
}

fn cached(db: &mut Connection, key: &str, query: fn() -> String) -> RedisResult<String> {
    loop {
        let (_status, value, token): (String, Option<String>, Option<u64>) =
            cmd("CACHE.GET").arg((key, 30_000, "WAIT", 5000)).query(db)?;
        if let Some(token) = token {
            let fresh = query();
            cmd("CACHE.SET").arg((key, token, &fresh, TTL_MS, "STALE", TTL_MS)).exec(db)?;
            return Ok(fresh);
        }
        if let Some(value) = value {
            return Ok(value);
        }
    }
}

/// Readers poll, and an invalidation during the query goes unnoticed until the TTL.
fn portable_cached(db: &mut Connection, key: &str, query: fn() -> String) -> RedisResult<String> {
    let (lock, owner) = (format!("{key}:lock"), format!("{:x}", fastrand::u128(..)));
    loop {
        if let Some(value) = cmd("GET").arg(key).query(db)? {
            return Ok(value);
        }
        if !portable_lock(db, &lock, &owner)? {
            thread::sleep(Duration::from_millis(50));
            continue;
        }
        if !cmd("EXISTS").arg(key).query::<bool>(db)? {
            cmd("SET").arg((key, query(), "PX", TTL_MS)).exec(db)?;
        }
        portable_unlock(db, &lock, &owner)?;
    }
}

fn caching(db: &mut Connection) -> RedisResult<()> {
    let key = "example:rust:cache";
    for read in [cached, portable_cached] {
        cmd("DEL").arg(key).exec(db)?;
        assert_eq!(read(db, key, || "row".into())?, "row");
        assert_eq!(read(db, key, || panic!("the row is cached"))?, "row");
    }
    Ok(())
}

fn newest_wins(db: &mut Connection) -> RedisResult<()> {
    let key = "example:rust:updated";
    assert!(cmd("SETMAX").arg((key, 2341)).query::<bool>(db)?);
    assert!(!cmd("EVAL").arg((include_str!("newest_wins.lua"), 1, key, 2340)).query::<bool>(db)?);
    Ok(())
}

fn neighbours(db: &mut Connection) -> RedisResult<()> {
    let key = "example:rust:board";
    cmd("ZADD").arg(key).arg(&[(50, "ann"), (40, "bob"), (30, "eve"), (20, "joe")]).exec(db)?;
    let around: (u64, Vec<String>) = cmd("ZAROUND").arg((key, "eve", 1, "REV")).query(db)?;

    // Two round trips, between which the ranks may move.
    let rank: u64 = cmd("ZREVRANK").arg((key, "eve")).query(db)?;
    let page = cmd("ZRANGE").arg((key, rank.saturating_sub(1), rank + 1, "REV")).query(db)?;
    assert_eq!(around, (rank, page));
    Ok(())
}

fn portable_delmatch(db: &mut Connection, pattern: &str) -> RedisResult<()> {
    let mut cursor = 0u64;
    loop {
        let keys: Vec<Vec<u8>>;
        (cursor, keys) = cmd("SCAN").arg((cursor, "MATCH", pattern, "COUNT", 1000)).query(db)?;
        if !keys.is_empty() {
            cmd("UNLINK").arg(keys).exec(db)?;
        }
        if cursor == 0 {
            return Ok(());
        }
    }
}

fn main() -> RedisResult<()> {
    let url = env::var("REDIS_URL").unwrap_or_else(|_| "redis://127.0.0.1:6379".into());
    run(&url)
}

pub fn run(url: &str) -> RedisResult<()> {
    let db = &mut Client::open(url)?.get_connection()?;
    portable_delmatch(db, "example:rust:*")?;
    rate_limits(db)?;
    locks(db)?;
    caching(db)?;
    newest_wins(db)?;
    neighbours(db)?;
    assert_eq!(cmd("DELMATCH").arg("example:rust:*").query::<u64>(db)?, 10);
    println!("every command agreed with its portable recipe");
    Ok(())
}
