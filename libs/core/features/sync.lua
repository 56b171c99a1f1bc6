-- Keeps the later of the caller's record and the stored one, for each feature, and gives back all that are stored.
-- ARGV: a feature, the time of its record and the record, in turn.
for i = 1, #ARGV, 3 do
  local storedAt = string.match(redis.call('HGET', KEYS[1], ARGV[i]) or '', '"at":(%d+)') or 0
  if tonumber(storedAt) < tonumber(ARGV[i + 1]) then redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 2]) end
end
return { now, redis.call('HGETALL', KEYS[1]) }
