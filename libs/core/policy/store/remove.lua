-- Removes field ARGV[1] only while it holds ARGV[2], so that cleaning up never deletes a newer value.
if redis.call('HGET', KEYS[1], ARGV[1]) ~= ARGV[2] then
  return 0
end
return redis.call('HDEL', KEYS[1], ARGV[1])
