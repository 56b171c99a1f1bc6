-- Adds to the counters of one hash. ARGV: the TTL in milliseconds, then fields and amounts in turn.
for i = 2, #ARGV, 2 do
  redis.call('HINCRBY', KEYS[1], ARGV[i], ARGV[i + 1])
end
redis.call('PEXPIRE', KEYS[1], ARGV[1])
