-- Stores the timestamp ARGV[1] at KEYS[1] if it is the newest so far. Returns 1 if it was.
local stored = tonumber(redis.call('GET', KEYS[1]))
local offered = tonumber(ARGV[1])
redis.debug('stored', stored, 'offered', offered)
if offered == nil then
    return redis.error_reply('ERR the timestamp must be a number, after a lone comma in redis-cli')
end
if stored ~= nil and offered <= stored then
    return 0
end
redis.call('SET', KEYS[1], ARGV[1])
return 1
