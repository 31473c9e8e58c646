-- Each script is this file and one other. None has a #! line, so each may expire and delete while the
-- server refuses writes.
local key = KEYS[1]

-- expiry is in Unix milliseconds: -1 without a TTL, and -2 without the key.
local function expiry()
  if redis.REDIS_VERSION then return redis.call('PEXPIRETIME', key) end
  -- Before 7.0 there is only the time that is left, and the clock runs on within a script.
  local function now() local t = redis.call('TIME') return t[1] * 1000 + math.floor(t[2] / 1000) end
  local before, left
  for _ = 1, 5 do
    before = now()
    left = redis.call('PTTL', key)
    if left < 0 then return left end
    if now() == before then break end
  end
  return before + left
end

local function expiresAt(expected, slack)
  local at = expiry()
  expected = tonumber(expected)
  return at == expected or at >= 0 and expected >= 0 and math.abs(at - expected) <= tonumber(slack), at
end

local function typeOf(name) return redis.call('TYPE', name).ok end

local function fieldsOf(list)
  local fields = {}
  for i = 1, #list, 2 do fields[list[i]] = list[i + 1] end
  return fields
end

