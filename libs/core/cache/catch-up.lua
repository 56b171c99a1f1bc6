-- Brings the caller's tombstones up to date, and tells Redis's memory limit where it may be read.
-- The write makes this fail on a replica or a full Redis.
call('HSET', META, 'seq', seq)
local info = redis.pcall('INFO', 'memory')
return reply(type(info) == 'string' and tonumber(string.match(info, '\nmaxmemory:(%d+)')) or 0)
