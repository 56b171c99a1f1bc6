-- The twin of bucket.ts.
local function bucket()
  local function debt(state, rule, now)
    local left = state.debt - (now - state.changedAt) * rule.limit
    return left > 0 and left or 0
  end

  return {
    decode = function(raw)
      if not raw then return { lockedUntil = 0, changedAt = now, debt = 0 } end
      local lockedUntil, changedAt, owed = unpackFrom('<ddd', raw)
      return { lockedUntil = lockedUntil, changedAt = changedAt, debt = owed }
    end,

    encode = function(state)
      return pack('<ddd', state.lockedUntil, state.changedAt, state.debt)
    end,

    available = function(state, rule, now)
      return rule.usable - debt(state, rule, now) / rule.periodMs
    end,

    take = function(state, rule, now, permits)
      state.debt = debt(state, rule, now) + permits * rule.periodMs
    end,

    giveBack = function(state, rule, now, permits)
      state.debt = max(0, debt(state, rule, now) - permits * rule.periodMs)
    end,

    waitMs = function(state, rule, now, cost)
      return (debt(state, rule, now) - (rule.usable - cost) * rule.periodMs) / rule.limit
    end,

    resetMs = function(state, rule, now)
      return debt(state, rule, now) / rule.limit
    end,
  }
end

algorithms.t = bucket
algorithms.k = bucket
