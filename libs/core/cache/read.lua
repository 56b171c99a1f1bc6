-- Reads an entry, and grants the instance a lease: until it ends, an invalidation waits for this instance.
local instance, leaseMs, key, heldVersion = unpack(ARGV, 4)
coverLostLeases()
call('ZADD', READERS, now + leaseMs, instance)
call('PEXPIRE', READERS, leaseMs)
call('HSET', META, 'leasedUntil', now + leaseMs)

local entry = entryPrefix .. key
local entryEpoch, entrySeq, tags, version, storedAt = unpack(call('HMGET', entry, 'epoch', 'seq', 'tags', 'version', 'at'))
if not entryEpoch then return reply(false) end
local whole = tonumber(entrySeq) and tonumber(storedAt) and tags and version
if not whole or not alive(entryEpoch, tonumber(entrySeq), tags) then
  drop(key)
  return reply(false)
end

if tonumber(entrySeq) < seq then call('HSET', entry, 'seq', seq) end
call('ZADD', RECENCY, 'XX', now, key)
if version == heldVersion then return reply(false) end
local headers, body = unpack(call('HMGET', entry, 'headers', 'body'))
if not headers or not body then return reply(false) end
return reply({ version, math.max(0, now - storedAt), call('PTTL', entry), tags, headers, body })
