-- Every cache script starts here. An invalidation is a tombstone: a tag, and a sequence number. An entry
-- is dead once any of its tags has a tombstone newer than the entry, so invalidating costs the same
-- however many entries carry the tag, and also stops a load that was already under way.
local call = redis.call
local META, TOMBSTONES, READERS, RECENCY, SIZES = unpack(KEYS)
local entryPrefix, knownEpoch, knownSeq = ARGV[1], ARGV[2], tonumber(ARGV[3])
local TAG_LENGTH, MAX_MISSED = 22, 1000

-- `floor` is the newest tombstone that has been trimmed. The epoch changes when Redis has lost either key.
local epoch, seq, floor, leasedUntil = unpack(call('HMGET', META, 'epoch', 'seq', 'floor', 'leasedUntil'))
seq, floor = tonumber(seq), tonumber(floor)

-- Every entry of an earlier epoch is dead, here and on the instances.
local function beginEpoch()
  epoch, seq, floor = time[1] .. '.' .. time[2], 0, 0
  call('HSET', META, 'epoch', epoch, 'seq', 0, 'floor', 0)
  call('DEL', TOMBSTONES)
  call('ZADD', TOMBSTONES, 0, '!')
end
if not epoch or not call('ZSCORE', TOMBSTONES, '!') then beginEpoch() end

-- If Redis has evicted the list of leases, one that nobody will give up stands for them all.
local function coverLostLeases()
  if (tonumber(leasedUntil) or 0) > now and call('EXISTS', READERS) == 0 then
    call('ZADD', READERS, leasedUntil, '?')
    call('PEXPIREAT', READERS, leasedUntil)
  end
end

local function alive(entryEpoch, entrySeq, tags)
  if entryEpoch ~= epoch or entrySeq < floor or entrySeq > seq then return false end
  if entrySeq == seq then return true end
  for at = 1, #tags, TAG_LENGTH do
    local buried = call('ZSCORE', TOMBSTONES, string.sub(tags, at, at + TAG_LENGTH - 1))
    if buried and tonumber(buried) > entrySeq then return false end
  end
  return true
end

-- Returns the bytes that the cache holds afterwards.
local function drop(key)
  local size = call('HGET', SIZES, key) or 0
  call('UNLINK', entryPrefix .. key)
  call('ZREM', RECENCY, key)
  call('HDEL', SIZES, key)
  return call('HINCRBY', META, 'bytes', 0 - size)
end

-- Each reply carries the tombstones that the caller has not seen, or false if it must forget everything.
local function reply(result)
  local missed = ''
  if knownEpoch ~= epoch or knownSeq < floor or knownSeq > seq or seq - knownSeq > MAX_MISSED then
    missed = false
  elseif knownSeq < seq then
    missed = table.concat(call('ZRANGEBYSCORE', TOMBSTONES, '(' .. ARGV[3], '+inf'))
  end
  return { epoch, seq, missed, result }
end
