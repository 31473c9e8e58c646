-- Removes up to ARGV[1] of a stream's oldest entries, and answers with how many. It keeps the newest
-- ARGV[2], and all from the first that some group has yet to read or acknowledge. With ARGV[3], it
-- leaves alone a stream that has no group, of which nobody knows what has been read.
if typeOf(key) ~= 'stream' then return 0 end
local most, groups = math.min(ARGV[1], redis.call('XLEN', key) - ARGV[2]), redis.call('XINFO', 'GROUPS', key)
if most <= 0 or #groups == 0 and ARGV[3] == '1' then return 0 end

-- The parts of an id can be too large for Lua's numbers.
local function sortable(id) return (id:gsub('%d+', function(n) return ('0'):rep(20 - #n) .. n end)) end

local entries = redis.call('XRANGE', key, '-', '+', 'COUNT', most + 1)
for _, listed in ipairs(groups) do
  local group = fieldsOf(listed)
  local delivered, pending = sortable(group['last-delivered-id']), redis.call('XPENDING', key, group.name, '-', '+', 1)[1]
  while most > 0 do
    local id = sortable(entries[most][1])
    if id <= delivered and not (pending and id >= sortable(pending[1])) then break end
    most = most - 1
  end
end
return most > 0 and redis.call('XTRIM', key, 'MINID', entries[most + 1][1]) or 0
