-- Every ledger script starts here. BullMQ holds a request; its record here says whether and when it runs.
--
--   unarmed -> queued -> released -> running -> done | interrupted
--   unarmed, queued, released -> expired | cancelled
--
-- A queued record waits in the lane of the limit that stops it, in order of arrival.
local call = redis.call
local META = KEYS[1]
local prefix = string.sub(META, 1, -#'meta' - 1)
local ARRIVALS, CALLERS, OWED, DUE = prefix .. 'arrivals', prefix .. 'callers', prefix .. 'owed', prefix .. 'due'
local RELEASED, WATCHED, KEPT, LITTER = prefix .. 'released', prefix .. 'watched', prefix .. 'kept', prefix .. 'litter'
local PERMITS = prefix .. 'permits'

local LEASE_MS, GRACE_MS, RERUN_WITHIN_MS = 6000, 4000, 60000
local MAX_RUNS, RECORD_BYTES, LOOK_AGAIN_MS = 3, 600, 1000
local WAITING = { unarmed = true, queued = true, released = true }

-- A damaged record counts as a missing one, since an error here would stop the whole drain.
local function load(id)
  local parsed, record = pcall(cjson.decode, call('HGET', prefix .. 'r:' .. id, 'record') or 'false')
  return parsed and type(record) == 'table' and record.id == id and record
end

local function save(record)
  call('HSET', prefix .. 'r:' .. record.id, 'record', cjson.encode(record))
end

local function decrease(key, field, amount)
  if tonumber(call('HINCRBYFLOAT', key, field, 0 - amount)) < 1e-6 then call('HDEL', key, field) end
end

-- Notes when the lane's next permit is expected. It is due sooner, so that a raised limit or a reset is noticed.
local function schedule(lane, waitMs)
  call('HSET', PERMITS, lane, now + waitMs)
  call('ZADD', DUE, now + math.min(waitMs, LOOK_AGAIN_MS), lane)
end

local function enterLane(record, lane, waitMs)
  record.lane = lane
  call('ZADD', prefix .. 'lane:' .. lane, record.seq, record.id)
  if not call('ZSCORE', DUE, lane) then schedule(lane, waitMs) end
end

local function leaveLane(record)
  local lane = prefix .. 'lane:' .. record.lane
  if call('ZREM', lane, record.id) == 1 and call('EXISTS', lane) == 0 then
    call('ZREM', DUE, record.lane)
    call('HDEL', PERMITS, record.lane)
  end
end

-- The record no longer waits for its limits.
local function stopOwing(record)
  leaveLane(record)
  for lane, cost in pairs(record.owes) do decrease(OWED, lane, cost) end
end

-- Counts `bytes` against the bound for as long as the record is kept.
local function keep(record, kind, bytes)
  call('HINCRBY', META, 'bytes', bytes)
  call('ZADD', KEPT, now + record.keepMs, record.id .. ':' .. kind .. ':' .. bytes)
  call('PEXPIRE', prefix .. 'r:' .. record.id, record.keepMs)
end

local function conclude(record, state, reason)
  if record.runs and (state == 'expired' or state == 'cancelled') then
    state, reason = 'interrupted', 'Its first run was cut off, and it did not run again. It may have taken effect.'
  end
  if record.state == 'unarmed' or record.state == 'queued' then stopOwing(record) end
  if record.state == 'running' then decrease(META, 'running', 1) end
  if not record.direct then
    call('ZREM', ARRIVALS, record.id)
    call('ZREM', RELEASED, record.id)
    decrease(CALLERS, record.caller, 1)
    if state ~= 'done' then call('RPUSH', LITTER, cjson.encode({ id = record.id, route = record.route, state = state })) end
  end
  call('ZREM', WATCHED, record.id)
  call('HINCRBY', META, 'bytes', 0 - record.bytes)
  record.state, record.reason, record.ticket, record.owes = state, reason, nil, nil
  save(record)
  keep(record, 'record', RECORD_BYTES)
end

local function release(record, holdMs)
  record.state = 'released'
  call('ZADD', RELEASED, now + holdMs, record.id)
  call('ZADD', WATCHED, record.deadline, record.id)
  save(record)
end

local function lease(record, forMs)
  record.leaseUntil = now + forMs
  call('ZADD', WATCHED, record.leaseUntil, record.id)
  save(record)
end

local function start(record, runner)
  if record.state ~= 'running' then
    call('HINCRBYFLOAT', META, 'running', 1)
    record.runs = (record.runs or 0) + 1
  end
  record.state, record.runner, record.late = 'running', runner, nil
  lease(record, LEASE_MS)
end

-- Loads a record as it stands now: one that is overdue is moved on first.
local function review(id)
  local record = load(id)
  if not record then return nil end
  if WAITING[record.state] and now >= record.deadline then
    conclude(record, 'expired', record.reason or 'It could not run in time.')
  elseif record.state == 'running' and now >= record.leaseUntil then
    if not record.late then
      -- Redis may have been the one that was away, so the runner gets some time from when this is first seen.
      record.late = true
      lease(record, GRACE_MS)
    elseif record.idempotent and not record.direct and record.runs < MAX_RUNS then
      decrease(META, 'running', 1)
      record.deadline = math.max(record.deadline, now + RERUN_WITHIN_MS)
      release(record, 0)
    else
      conclude(record, 'interrupted', 'The instance that ran it stopped answering. It may have taken effect.')
    end
  end
  return record
end

-- What the status URL needs: the record, and the sealed result and identity.
local function describe(record, outcome)
  local view = { outcome = outcome, id = record.id, route = record.route, state = record.state, reason = record.reason, direct = record.direct }
  if WAITING[record.state] then
    view.position = (call('ZRANK', prefix .. 'lane:' .. record.lane, record.id) or 0) + 1
    view.estimatedWaitMs = record.eta > now and record.eta - now or math.ceil(view.position * record.paceMs)
  end
  local result, identity = unpack(call('HMGET', prefix .. 'r:' .. record.id, 'result', 'identity'))
  return { cjson.encode(view), result, identity }
end

local function answer(value)
  return { cjson.encode(value) }
end
