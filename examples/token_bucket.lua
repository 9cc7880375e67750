-- Takes a token from the bucket at KEYS[1], which holds ARGV[1] and refills in ARGV[2] milliseconds.
-- Tokens keep their fraction: rounding down while moving `updated` would lose refills.
local capacity, window = tonumber(ARGV[1]), tonumber(ARGV[2])
local clock = redis.call('TIME')
local now = clock[1] * 1000 + clock[2] / 1000
local state = redis.call('HMGET', KEYS[1], 'tokens', 'updated')
local elapsed = math.max(0, now - (state[2] or now))
local tokens = math.min(capacity, (state[1] or capacity) + elapsed * capacity / window)
if tokens < 1 then return 0 end
redis.call('HSET', KEYS[1], 'tokens', tokens - 1, 'updated', now)
redis.call('PEXPIRE', KEYS[1], window)
return 1
