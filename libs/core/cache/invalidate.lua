-- Buries tags, and names the instances that may still answer from a local copy, with how long for.
-- With a key, it does nothing unless that entry exists.
local onlyIfKey, tags = ARGV[4], ARGV[5]
local MAX_TOMBSTONES = 20000
if onlyIfKey ~= '' and call('EXISTS', entryPrefix .. onlyIfKey) == 0 then return reply({}) end

for at = 1, #tags, TAG_LENGTH do
  seq = seq + 1
  call('ZADD', TOMBSTONES, seq, string.sub(tags, at, at + TAG_LENGTH - 1))
end
local excess = call('ZCARD', TOMBSTONES) - 1 - MAX_TOMBSTONES
if excess > 0 then
  floor = tonumber(call('ZRANGE', TOMBSTONES, excess, excess, 'WITHSCORES')[2])
  call('ZREMRANGEBYRANK', TOMBSTONES, 1, excess)
end
call('HSET', META, 'seq', seq, 'floor', floor)

coverLostLeases()
call('ZREMRANGEBYSCORE', READERS, '-inf', now)
local readers = call('ZRANGE', READERS, 0, -1, 'WITHSCORES')
for at = 2, #readers, 2 do readers[at] = readers[at] - now end
return reply(readers)
