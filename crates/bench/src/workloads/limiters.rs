//! The scripts that stand in for mooli's limiters on the peers. Each gives the same reply from the
//! server's clock, in as few calls as we could find, for a cost of one.

pub const FIXED: &str = "
local limit, used, left = ARGV[1] + 0, redis.call('INCR', KEYS[1]), ARGV[2] + 0
if used == 1 then redis.call('PEXPIRE', KEYS[1], ARGV[2]) else left = redis.call('PTTL', KEYS[1]) end
if used > limit then return {0, 0, left, left} end
return {1, limit - used, 0, left}";

pub const SLIDING: &str = "
local key, limit, window, clock = KEYS[1], ARGV[1] + 0, ARGV[2] + 0, redis.call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)
redis.call('ZREMRANGEBYSCORE', key, '-inf', now - window)
local used = redis.call('ZCARD', key)
if used >= limit then
  local oldest = redis.call('ZRANGE', key, '0', '0', 'WITHSCORES')[2]
  return {0, 0, oldest + window - now, redis.call('PTTL', key)}
end
redis.call('ZADD', key, now, clock[1] .. ':' .. clock[2])
redis.call('PEXPIRE', key, ARGV[2])
return {1, limit - used - 1, 0, window}";

/// The key holds the time at which the bucket will be full.
pub const BUCKET: &str = "
local clock, per_token = redis.call('TIME'), 1000 / ARGV[2]
local now, span = clock[1] * 1000 + clock[2] / 1000, ARGV[1] * per_token
local lack = math.max(0, (redis.call('GET', KEYS[1]) or 0) - now) + per_token
if lack > span then return {0, 0, math.ceil(lack - span), math.ceil(lack - per_token)} end
local reset = math.ceil(lack)
redis.call('SET', KEYS[1], now + lack, 'PX', reset)
return {1, (span - lack) / per_token, 0, reset}";
