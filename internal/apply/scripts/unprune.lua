-- Puts a member back, unless it is there. A collection that had gone with its last member gets back
-- its expiry, ARGV[4].
local kind, member, value, now = ARGV[1], ARGV[2], ARGV[3], typeOf(key)
if now ~= kind and now ~= 'none' then return 0 end
local added
if kind == 'set' then
  added = redis.call('SADD', key, member)
elseif kind == 'zset' then
  added = redis.call('ZADD', key, 'NX', value, member)
else
  added = redis.call('HSETNX', key, member, value)
end
if now == 'none' and ARGV[4] ~= '-1' then redis.call('PEXPIREAT', key, ARGV[4]) end
return added
