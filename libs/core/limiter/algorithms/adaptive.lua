-- The twin of adaptive.ts.
function algorithms.a()
  local bucket = bucket()

  local function periodOf(time, rule) return floor(time / rule.periodMs) end

  local function warmth(state, rule, now)
    local periods = periodOf(now, rule) - periodOf(state.changedAt, rule)
    if periods == 0 then return max(rule.floor, state.warmth) end
    local following = min(1, max(2 * state.admitted / rule.limit, state.warmth / 2))
    return max(rule.floor, following / 2 ^ min(periods - 1, 64))
  end

  local function tokens(state, rule, now, permits)
    return min(rule.usable, permits / warmth(state, rule, now))
  end

  local function settle(state, rule, now, permits)
    local samePeriod = periodOf(now, rule) == periodOf(state.changedAt, rule)
    state.warmth = warmth(state, rule, now)
    state.admitted = max(0, (samePeriod and state.admitted or 0) + permits)
  end

  return {
    decode = function(raw)
      local state = bucket.decode(raw)
      state.warmth, state.admitted = 0, 0
      if raw then state.warmth, state.admitted = unpackFrom('<dd', raw, #raw - 15) end
      return state
    end,

    encode = function(state)
      return bucket.encode(state) .. pack('<dd', state.warmth, state.admitted)
    end,

    available = function(state, rule, now, cost)
      local free = bucket.available(state, rule, now)
      local permits = free * warmth(state, rule, now)
      return free == rule.usable and max(permits, min(cost, free)) or permits
    end,

    take = function(state, rule, now, permits)
      bucket.take(state, rule, now, tokens(state, rule, now, permits))
      settle(state, rule, now, permits)
    end,

    giveBack = function(state, rule, now, permits)
      bucket.giveBack(state, rule, now, tokens(state, rule, now, permits))
      settle(state, rule, now, -permits)
    end,

    waitMs = function(state, rule, now, cost)
      local from = now
      while true do
        local ends = (periodOf(from, rule) + 1) * rule.periodMs
        local waitMs = max(from - now, bucket.waitMs(state, rule, now, tokens(state, rule, from, cost)))
        if now + ceil(waitMs) < ends or (from > now and warmth(state, rule, from) == rule.floor) then
          return waitMs
        end
        from = ends
      end
    end,

    resetMs = bucket.resetMs,

    keepMs = function(state, rule, now)
      local ends = (periodOf(now, rule) + 1) * rule.periodMs
      while warmth(state, rule, ends) > rule.floor do ends = ends + rule.periodMs end
      return max(ends - now, bucket.resetMs(state, rule, now))
    end,
  }
end
