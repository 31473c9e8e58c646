-- Removes the member ARGV[2] from a collection of the type ARGV[1], if it still has the value ARGV[3]
-- and the key that it names is still gone. That key is KEYS[2], or ARGV[4] if it lies in another slot.
local kind, member, value = ARGV[1], ARGV[2], ARGV[3]
if typeOf(key) ~= kind or redis.call('EXISTS', KEYS[2] or ARGV[4]) == 1 then return 0 end
if kind == 'set' then return redis.call('SREM', key, member) end
if kind == 'zset' then
  return tonumber(redis.call('ZSCORE', key, member)) == tonumber(value) and redis.call('ZREM', key, member) or 0
end
return redis.call('HGET', key, member) == value and redis.call('HDEL', key, member) or 0
