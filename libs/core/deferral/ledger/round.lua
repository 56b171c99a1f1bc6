-- One round of the drain: settles the lanes of the last round, tidies up, and hands out the next lanes.
local LANE_LOCK_MS, PROMOTE_AGAIN_MS, MAX_LANES, MAX_STEPS = 2000, 1000, 32, 200

local function move(record, lane, waitMs)
  leaveLane(record)
  enterLane(record, lane, waitMs)
  save(record)
end

for place, ruling in ipairs(input.rulings) do
  local record = load(ruling.id)
  if record and record.state == 'queued' then
    record.reason = ruling.reason
    if ruling.lane then
      move(record, ruling.lane, ruling.waitMs)
    else
      stopOwing(record)
      -- A fraction of a millisecond keeps those released together in order; equal scores sort by id.
      release(record, ruling.waitMs - 1 + place / #input.rulings)
    end
  end
end
for lane, waitMs in pairs(input.unlock) do
  if call('ZSCORE', DUE, lane) then schedule(lane, waitMs) end
end

local function overdue(key)
  return call('ZRANGEBYSCORE', key, '-inf', now, 'LIMIT', 0, MAX_STEPS)
end

local overdueIds, spent = overdue(WATCHED), overdue(KEPT)
for _, id in ipairs(overdueIds) do
  if not review(id) then
    for _, key in ipairs({ WATCHED, ARRIVALS, RELEASED }) do call('ZREM', key, id) end
  end
end
for _, member in ipairs(spent) do
  call('HINCRBY', META, 'bytes', 0 - string.match(member, '%d+$'))
  call('ZREM', KEPT, member)
end
local litter = call('LPOP', LITTER, MAX_STEPS) or {}
local busy = #overdueIds == MAX_STEPS or #spent == MAX_STEPS or #litter == MAX_STEPS
local round = { litter = litter, promote = {}, lanes = {}, waiting = call('EXISTS', DUE) == 1, sleepMs = busy and 0 or 1000 }
if input.room == 0 or call('HEXISTS', META, 'paused') == 1 then return answer(round) end

round.promote = overdue(RELEASED)
for _, id in ipairs(round.promote) do call('ZADD', RELEASED, now + PROMOTE_AGAIN_MS, id) end
if round.waiting then call('SET', prefix .. 'draining', 1, 'PX', 5000) end

-- The lane of another of the record's limits, if somebody older waits there. One set aside stays aside.
local function laneAhead(record)
  if record.reason then return nil end
  for lane in pairs(record.owes) do
    local head = lane ~= record.lane and call('ZRANGE', prefix .. 'lane:' .. lane, 0, 0, 'WITHSCORES')[2]
    if head and tonumber(head) < record.seq then return lane end
  end
end

local room = input.room - call('ZCOUNT', RELEASED, '-inf', now + PROMOTE_AGAIN_MS)
local lanes = room > 0 and call('ZRANGEBYSCORE', DUE, '-inf', now, 'LIMIT', 0, math.min(room, MAX_LANES)) or {}
for _, lane in ipairs(lanes) do
  local jobs = {}
  for _, id in ipairs(call('ZRANGE', prefix .. 'lane:' .. lane, 0, math.min(input.perLane, math.floor(room / #lanes)) - 1)) do
    local record = review(id)
    if not record then
      leaveLane({ id = id, lane = lane })
    elseif record.state == 'queued' then
      local ahead = laneAhead(record)
      if ahead then move(record, ahead, 0) else table.insert(jobs, { id = id, route = record.route, ticket = record.ticket }) end
    end
  end
  if #jobs > 0 then
    call('ZADD', DUE, 'XX', now + LANE_LOCK_MS, lane)
    table.insert(round.lanes, { lane = lane, jobs = jobs })
  end
end

for _, key in ipairs(room > 0 and { DUE, RELEASED } or { RELEASED }) do
  local soonest = call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
  if soonest then round.sleepMs = math.min(round.sleepMs, math.max(0, soonest - now)) end
end
if room <= 0 then round.sleepMs = math.min(round.sleepMs, 50) end
return answer(round)
