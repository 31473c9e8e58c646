-- Builds up a large value under another name. A draft that has been evicted must not begin again halfway.
local lost = 'ERR the copy that was being restored has been evicted; raise maxmemory, and undo again'

if #KEYS == 2 then
  -- Gives the draft KEYS[2] the key's name and the expiry ARGV[1], unless that name is taken.
  if redis.call('EXISTS', KEYS[2]) == 0 then return redis.error_reply(lost) end
  if redis.call('RENAMENX', KEYS[2], key) == 0 then
    redis.call('UNLINK', KEYS[2])
    return 0
  end
  if ARGV[1] == '-1' then redis.call('PERSIST', key) else redis.call('PEXPIREAT', key, ARGV[1]) end
  return 1
end

-- Adds the arguments after the command ARGV[3] to the draft, which ARGV[1] says has begun, and lets it last until ARGV[2].
if ARGV[1] == '1' and redis.call('EXISTS', key) == 0 then return redis.error_reply(lost) end
for first = 4, #ARGV, 1000 do
  redis.call(ARGV[3], key, unpack(ARGV, first, math.min(first + 999, #ARGV)))
end
return redis.call('PEXPIREAT', key, ARGV[2])
