-- The twin of memory-store.ts, for a whole batch: one MGET, then every operation in order, then one
-- write for each key that changed. batch.ts describes the arguments and the reply.
local CONSUME, GIVE_BACK, RENEW = 0, 1, 2
local FITS, LIMIT, LOCKOUT, COST = 0, 1, 2, 3

local call = redis.call
local rules, operations = cjson.decode(ARGV[1]), ARGV[2]
local built = {}
for _, rule in ipairs(rules) do
  built[rule.code] = built[rule.code] or algorithms[rule.code]()
  rule.algorithm = built[rule.code]
end

local raws = call('MGET', unpack(KEYS))
local states, keepMs, encoders = {}, {}, {}
local reply, replies = {}, 0

local function open(key, rule)
  local state = rule.algorithm.decode(raws[key])
  states[key] = state
  return state
end

local function empty(key, rule)
  raws[key] = false
  return open(key, rule)
end

local function changed(key, state, rule, at)
  local algorithm = rule.algorithm
  state.changedAt, encoders[key] = at, algorithm.encode
  local keep = (algorithm.keepMs or algorithm.resetMs)(state, rule, at)
  keepMs[key] = max(keep > 0 and keep + at or 0, state.lockedUntil) - now
end

-- Reused by every operation, since making tables is the dearest thing here.
local keyOf, ruleOf, costOf, fitOf = {}, {}, {}, {}

-- `count` equal requests, each with the same checks: as many pass as every check has room for.
local function consume(checks, count, ticket)
  local granted = count
  for i = 1, checks do
    local key, rule, cost, fit = keyOf[i], ruleOf[i], costOf[i], count
    local state = states[key] or open(key, rule)
    if cost > 0 then
      local at = state.changedAt > now and state.changedAt or now
      fit = state.lockedUntil > now and 0 or floor(rule.algorithm.available(state, rule, at, cost) / cost + EPSILON)
      if fit < 0 then fit = 0 end
      if fit < granted and not rule.shadow then granted = fit end
    end
    fitOf[i] = fit
  end

  for i = 1, checks do
    local key, rule, cost, fit = keyOf[i], ruleOf[i], costOf[i], fitOf[i]
    local state, algorithm = states[key], rule.algorithm
    local at = state.changedAt > now and state.changedAt or now
    local taken = fit < granted and fit or granted
    if taken > 0 and cost > 0 then
      algorithm.take(state, rule, at, taken * cost, ticket)
      changed(key, state, rule, at)
    end

    local free, status, waitMs = algorithm.available(state, rule, at, 0), FITS, 0
    local spent = fit == taken and taken < count
    if spent and cost > rule.usable then
      status = COST
    elseif spent or state.lockedUntil > now then
      status = LIMIT
      if spent and algorithm.available(state, rule, at, cost) / cost + EPSILON < 1 then
        waitMs = algorithm.waitMs(state, rule, at, cost) + at - now
      end
      if state.lockedUntil <= now and rule.lockoutMs > 0 then
        if rule.lockoutClears then state, waitMs = empty(key, rule), 0 end
        state.lockedUntil = now + rule.lockoutMs
        changed(key, state, rule, state.changedAt)
      end
      if state.lockedUntil > now then status, waitMs = LOCKOUT, max(waitMs, state.lockedUntil - now) end
    end
    replies = replies + 1
    reply[replies] = pack('<I4Bdddd', taken, status, free, algorithm.resetMs(state, rule, at), waitMs, at)
  end
end

local position = 1
while position <= #operations do
  local operation, checks, count, ticket, takenAt
  operation, checks, count, ticket, takenAt, position = unpackFrom('<BHI4dd', operations, position)
  for i = 1, checks do
    local rule
    keyOf[i], rule, costOf[i], position = unpackFrom('<HHd', operations, position)
    ruleOf[i] = rules[rule]
  end

  if operation == CONSUME then
    consume(checks, count, ticket)
  else
    local key, rule = keyOf[1], ruleOf[1]
    local state = states[key] or open(key, rule)
    local at = max(now, state.changedAt)
    if operation == GIVE_BACK then
      rule.algorithm.giveBack(state, rule, at, costOf[1], takenAt, ticket)
    elseif operation == RENEW then
      rule.algorithm.renew(state, rule, at, ticket)
    else
      state, at = empty(key, rule), now
    end
    changed(key, state, rule, at)
  end
end

for key, keep in pairs(keepMs) do
  if keep > 0 then
    call('SET', KEYS[key], encoders[key](states[key]), 'PX', ceil(keep))
  else
    call('DEL', KEYS[key])
  end
end
return table.concat(reply)
