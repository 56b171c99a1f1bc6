-- Stores an entry unless it was invalidated since its load began, and evicts to stay within the byte bound.
local key, loadEpoch, loadSeq, tags, version, headers, body, keepMs, size, maxBytes = unpack(ARGV, 4)
if not alive(loadEpoch, tonumber(loadSeq), tags) then return reply(0) end

size, maxBytes = tonumber(size), tonumber(maxBytes)
local bytes = drop(key)
if size > maxBytes then return reply(1) end

local MAX_EVICTIONS = 500
for _ = 1, MAX_EVICTIONS do
  local oldest = call('ZRANGE', RECENCY, 0, 0)[1]
  if not oldest then
    bytes = 0
    break
  end
  if bytes + size <= maxBytes and call('EXISTS', entryPrefix .. oldest) == 1 then break end
  bytes = drop(oldest)
end
if bytes + size > maxBytes then return reply(1) end

local entry = entryPrefix .. key
call('HSET', entry, 'epoch', epoch, 'seq', seq, 'tags', tags, 'version', version, 'at', now, 'headers', headers, 'body', body)
call('PEXPIRE', entry, keepMs)
call('ZADD', RECENCY, now, key)
call('HSET', SIZES, key, size)
call('HSET', META, 'bytes', bytes + size)
return reply(1)
