-- Removes field ARGV[1] only while it holds ARGV[2], so that cleaning up never deletes a newer value.
-- The rest of ARGV is fields and values to set with it. They come second, since a full Redis refuses
-- a script's first write only.
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then
  return 0
end
redis.call('HDEL', KEYS[1], ARGV[1])
if #ARGV > 2 then
  redis.call('HSET', KEYS[1], unpack(ARGV, 3))
end
return 1
