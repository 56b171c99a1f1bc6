-- Marks instance ARGV[1] as alive for ARGV[2] ms, and counts the living. The first command is one that a
-- replica or a full Redis refuses, so that this also tells whether limits can be written.
redis.call('ZADD', KEYS[1], now + ARGV[2], ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
redis.call('PEXPIRE', KEYS[1], ARGV[2])
return redis.call('ZCARD', KEYS[1])
