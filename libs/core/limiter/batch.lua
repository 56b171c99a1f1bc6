-- The twin of memory-store.ts, for a whole batch: one MGET, then every operation in order, then one
-- write for each key that changed. batch.ts describes the arguments and the reply.
local GIVE_BACK, FORGET = -1, -3
local FITS, LIMIT, LOCKOUT, COST = 0, 1, 2, 3

local call, keys, input = redis.call, KEYS, cjson.decode(ARGV[1])
local rules, built = cjson.decode(ARGV[2]), {}
for i = 1, #rules do
  local code = rules[i].code
  built[code] = built[code] or algorithms[code]()
  rules[i].algorithm = built[code]
end

local states = call('MGET', unpack(keys))
local rests, keeps, reply, replied = {}, {}, { now }, 1

-- A key's state, unless it has none or only a lockout; its time, which never goes back; and its lockout's end.
local function open(key)
  local state = states[key]
  if not state then return false, now, 0 end
  local lockedUntil, changedAt = unpackFrom('<dd', state)
  return #state >= BODY and state, changedAt > now and changedAt or now, lockedUntil
end

local function openWhole(key)
  if rests[key] then states[key], rests[key] = states[key] .. rests[key], nil end
  return open(key)
end

local function put(key, state, rule, at, lockedUntil)
  local _, _, _, keepMs = rule.algorithm.take(state, rule, at, 0, 0)
  states[key] = pack('<d', lockedUntil) .. (state and sub(state, CHANGED_AT) or pack('<d', at))
  keeps[key] = max(keepMs > 0 and keepMs + at or 0, lockedUntil) - now
end

-- How a check stands that has no room for a request (`spent`), or is locked out.
local function refusal(key, rule, cost, spent, resetMs)
  if spent and cost > rule.usable then return COST, resetMs, 0 end
  local algorithm, waitMs, state, at, lockedUntil = rule.algorithm, 0, openWhole(key)
  if spent and algorithm.take(state, rule, at, cost, 1, 0) == 0 then
    waitMs = algorithm.waitMs(state, rule, at, cost) + at - now
  end
  if lockedUntil <= now and rule.lockoutMs then
    if rule.lockoutClears then state, resetMs, waitMs = false, 0, 0 end
    lockedUntil = now + rule.lockoutMs
    put(key, state, rule, at, lockedUntil)
  end
  if lockedUntil <= now then return LIMIT, resetMs, waitMs end
  return LOCKOUT, resetMs, max(waitMs, lockedUntil - now)
end

-- `count` equal requests, each with the same checks: as many pass as every check has room for. It tries
-- one check, learns from the others how many pass, and only then keeps what it has worked out.
local function consume(position, others, count, granted, ticket)
  local key, rule, cost = input[position], rules[input[position + 1]], input[position + 2]
  local take, before, at, lockedUntil = rule.algorithm.take, open(key)
  local wanted = cost > 0 and lockedUntil <= now and count or 0
  local fit, free, resetMs, keepMs, state, rest = take(before, rule, at, cost, wanted, ticket, rests[key])
  if cost == 0 then fit = count end
  if fit < granted and not rule.shadow then granted = fit end
  if others > 0 then granted = consume(position + 3, others - 1, count, granted, ticket) end

  local taken, status, waitMs = fit < granted and fit or granted, FITS, 0
  if state and taken < fit then
    taken, free, resetMs, keepMs, state, rest = take(before, rule, at, cost, taken, ticket, rests[key])
  end
  if state then states[key], rests[key], keeps[key] = state, rest, keepMs + at - now end
  local spent = fit == taken and taken < count
  if spent or lockedUntil > now then status, resetMs, waitMs = refusal(key, rule, cost, spent, resetMs) end
  if status ~= FITS or at ~= now then
    reply[replied + 1], reply[replied + 2], reply[replied + 3], replied = -1 - status, waitMs, at, replied + 3
  end
  reply[replied + 1], reply[replied + 2], reply[replied + 3], replied = taken, free, resetMs, replied + 3
  return granted
end

local function amend(kind, takenAt, ticket, key, ruleNumber, permits)
  local rule, state, at, lockedUntil = rules[ruleNumber], openWhole(key)
  if kind == FORGET then return put(key, false, rule, now, 0) end
  local change = kind == GIVE_BACK and rule.algorithm.giveBack or rule.algorithm.renew
  if state then put(key, change(state, rule, at, permits, takenAt, ticket), rule, at, lockedUntil) end
end

local position, ticket = 1, tonumber(ARGV[3])
while input[position] do
  local checks = input[position]
  if checks > 0 then
    local count = input[position + 1]
    consume(position + 2, checks - 1, count, count, ticket)
    position, ticket = position + 2 + 3 * checks, ticket + 1
  else
    amend(unpack(input, position, position + 5))
    position = position + 6
  end
end

for key = 1, #keys do
  local keepMs, rest = keeps[key], rests[key]
  if keepMs and keepMs > 0 then
    call('SET', keys[key], rest and states[key] .. rest or states[key], 'PX', keepMs % 1 == 0 and keepMs or ceil(keepMs))
  elseif keepMs then
    call('DEL', keys[key])
  end
end
return pack('<' .. string.rep('d', replied), unpack(reply))
