-- Tests, describes, saves or deletes a key, provided that it is still one that the plan is for. It answers 0 if not.
local mode, wanted, idle, usage, digest, expected, slack, id = unpack(ARGV, 1, 8)
local kind = typeOf(key)
if kind == 'none' or wanted ~= '' and kind ~= wanted then return 0 end

if idle ~= '0' then
  if redis.call('OBJECT', 'IDLETIME', key) < tonumber(idle) then return 0 end
  -- Small integers share one object, whose idle time says nothing about the key.
  if redis.call('OBJECT', 'REFCOUNT', key) ~= 1 then return 0 end
end

-- The collections that can list it follow the key, or the arguments if they lie in other slots.
local collections = #KEYS > 1 and {unpack(KEYS, 2)} or {unpack(ARGV, 9)}
local tests, any = {set = 'SISMEMBER', zset = 'ZSCORE', hash = 'HEXISTS', list = 'LPOS'}, false
for _, name in ipairs(collections) do
  local test = tests[typeOf(name)]
  if test then
    any = true
    local found = redis.call(test, name, id)
    if found and (found ~= 0 or test == 'LPOS') then return 0 end
  end
end
if #collections > 0 and not any then
  return redis.error_reply('ERR none of the collections that list these keys is here, so all would pass for orphans')
end

if mode == 'test' then return 1 end
if mode ~= 'delete' then
  return {kind, expiry(), redis.call('OBJECT', usage, key), mode == 'save' and redis.call('DUMP', key) or ''}
end
if expected ~= '' and not expiresAt(expected, slack) then return 0 end
if digest ~= '' and redis.sha1hex(redis.call('DUMP', key)) ~= digest then return 0 end
return redis.call('UNLINK', key)
