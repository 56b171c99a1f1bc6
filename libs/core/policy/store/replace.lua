-- Replaces a whole hash, only while its field ARGV[1] holds ARGV[2], which is empty for a missing one.
-- The rest of ARGV is the new fields and values. The first write is one that a full Redis refuses.
if (redis.call('HGET', KEYS[1], ARGV[1]) or '') ~= ARGV[2] then
  return 0
end
redis.call('HSET', KEYS[1], ARGV[1], '')
redis.call('DEL', KEYS[1])
for i = 3, #ARGV, 2 do
  redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
end
return 1
