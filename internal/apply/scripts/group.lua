-- Does one short piece of work on the consumer group ARGV[2].
local job, name = ARGV[1], ARGV[2]

if job == 'consumer' then
  -- Forgets the consumer ARGV[3], unless it has been given an entry since.
  if #redis.call('XPENDING', key, name, '-', '+', 1, ARGV[3]) > 0 then return 0 end
  redis.call('XGROUP', 'DELCONSUMER', key, name, ARGV[3])
  return 1
end

if job == 'pending' then
  -- Acknowledges the id ARGV[3], if its entry is gone.
  return #redis.call('XRANGE', key, ARGV[3], ARGV[3]) == 0 and redis.call('XACK', key, name, ARGV[3]) or 0
end

if job == 'restore consumer' or job == 'restore group' then
  -- Makes the consumer ARGV[3], or the group at the id ARGV[3], unless it is there. Answers -2 if it has nowhere to go.
  if typeOf(key) ~= 'stream' then return -2 end
  for _, listed in ipairs(redis.call('XINFO', 'GROUPS', key)) do
    if fieldsOf(listed).name == name then
      return job == 'restore consumer' and redis.call('XGROUP', 'CREATECONSUMER', key, name, ARGV[3]) or 0
    end
  end
  return job == 'restore group' and redis.call('XGROUP', 'CREATE', key, name, ARGV[3]) and 1 or -2
end

-- Destroys the group if it still stands at ARGV[3], and answers 1. It first empties the pending list,
-- ARGV[4] ids at a time, and answers 2 until then.
if typeOf(key) ~= 'stream' then return 0 end
for _, listed in ipairs(redis.call('XINFO', 'GROUPS', key)) do
  local group = fieldsOf(listed)
  if group.name == name and group['last-delivered-id'] == ARGV[3] then
    local pending = redis.call('XPENDING', key, name, '-', '+', ARGV[4])
    for _, entry in ipairs(pending) do redis.call('XACK', key, name, entry[1]) end
    return #pending > 0 and 2 or redis.call('XGROUP', 'DESTROY', key, name)
  end
end
return 0
