-- Opens a record: unarmed for a deferred request, or running for a direct one with an idempotency key.
local record, bounds = input.record, input.bounds
local STUCK_UNARMED_MS = 5000

local keyName = input.idempotencyKey and prefix .. 'key:' .. input.idempotencyKey
local earlierId = keyName and call('GET', keyName)
local earlier = earlierId and review(earlierId)
if earlier and earlier.state == 'unarmed' and now - earlier.arrivedAt > STUCK_UNARMED_MS then
  conclude(earlier, 'expired', 'It was never confirmed, and a repeat took its place.')
end
if earlier then
  local neverRan = earlier.state == 'expired' or earlier.state == 'cancelled'
  local mayRunAgain = earlier.state == 'interrupted' and record.idempotent
  if not neverRan and not mayRunAgain then return describe(earlier, 'repeat') end
end

record.bytes = record.bytes + RECORD_BYTES
if (call('HGET', META, 'bytes') or 0) + record.bytes > bounds.maxBytes then return answer({ outcome = 'bytes' }) end
record.arrivedAt = now

if record.direct then
  start(record, record.id)
else
  if call('ZCARD', ARRIVALS) >= bounds.maxDepth then return answer({ outcome = 'depth' }) end
  if tonumber(call('HGET', CALLERS, record.caller) or 0) >= bounds.maxPerCaller then return answer({ outcome = 'share' }) end

  -- Whole periods for those ahead, then its turn among the permits as they come back.
  local waitMs = 0
  record.owes, record.paceMs = {}, 0
  for _, limit in ipairs(input.limits) do
    local ahead = tonumber(call('HGET', OWED, limit.lane) or 0)
    local turn = ahead % limit.perPeriod / limit.perPeriod
    waitMs = math.max(waitMs, math.floor(ahead / limit.perPeriod) * limit.periodMs + limit.firstMs + turn * limit.spreadMs)
    record.owes[limit.lane] = limit.cost
    record.paceMs = math.max(record.paceMs, limit.cost * limit.periodMs / limit.perPeriod)
  end
  if waitMs >= input.maxWaitMs then return answer({ outcome = 'wait', estimatedWaitMs = math.ceil(waitMs) }) end

  for lane, cost in pairs(record.owes) do call('HINCRBYFLOAT', OWED, lane, cost) end
  record.state, record.seq = 'unarmed', call('HINCRBY', META, 'seq', 1)
  record.eta, record.deadline = now + math.ceil(waitMs), now + input.maxWaitMs
  call('HINCRBYFLOAT', CALLERS, record.caller, 1)
  call('ZADD', ARRIVALS, now, record.id)
  call('ZADD', WATCHED, record.deadline, record.id)
  save(record)
end

call('HINCRBY', META, 'bytes', record.bytes)
if keyName then
  call('HSET', prefix .. 'r:' .. record.id, 'identity', sealed)
  call('SET', keyName, record.id, 'PX', record.keepMs + (input.maxWaitMs or 0))
end
return answer({ outcome = 'opened', estimatedWaitMs = record.eta and record.eta - now })
