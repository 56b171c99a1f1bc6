-- The twin of fixed-window.ts.
function algorithms.f()
  local function leftMs(state, rule, now)
    return state.count > 0 and max(0, state.openedAt + rule.periodMs - now) or 0
  end

  return {
    decode = function(raw)
      if not raw then return { lockedUntil = 0, changedAt = now, openedAt = 0, count = 0 } end
      local lockedUntil, changedAt, openedAt, count = unpackFrom('<dddd', raw)
      return { lockedUntil = lockedUntil, changedAt = changedAt, openedAt = openedAt, count = count }
    end,

    encode = function(state)
      return pack('<dddd', state.lockedUntil, state.changedAt, state.openedAt, state.count)
    end,

    available = function(state, rule, now)
      return rule.usable - (leftMs(state, rule, now) > 0 and state.count or 0)
    end,

    take = function(state, rule, now, permits)
      if leftMs(state, rule, now) == 0 then state.openedAt, state.count = now, 0 end
      state.count = state.count + permits
    end,

    giveBack = function(state, _, _, permits, takenAt)
      if takenAt >= state.openedAt then state.count = max(0, state.count - permits) end
    end,

    waitMs = leftMs,
    resetMs = leftMs,
  }
end
