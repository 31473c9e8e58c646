-- Moves the key's expiry from ARGV[1], give or take ARGV[2], to ARGV[3]. It answers 1 if it did, 2 if
-- it was there already, 0 if it is elsewhere, and -2 if the key is gone. Without arguments it answers
-- with the expiry.
if #ARGV == 0 then return expiry() end
local same, at = expiresAt(ARGV[1], ARGV[2])
if at == -2 then return -2 end
if not same then return expiresAt(ARGV[3], ARGV[2]) and 2 or 0 end
if ARGV[3] == '-1' then return redis.call('PERSIST', key) end
return redis.call('PEXPIREAT', key, ARGV[3])
