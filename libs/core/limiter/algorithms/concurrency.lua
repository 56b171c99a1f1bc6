-- The twin of concurrency.ts.
function algorithms.c()
  local HOLD, RETRY_MS = 24, 1000

  -- The slots in use, and where the first live hold starts.
  local function used(state, rule, now)
    local total, holds = state.total, state.holds
    for at = 1, #holds, HOLD do
      local renewedAt, count = unpackFrom('<dd', holds, at)
      if renewedAt + rule.periodMs > now then return total, at end
      total = total - count
    end
    return 0, #holds + 1
  end

  local function find(state, rule, now, ticket)
    for at = 1, #state.holds, HOLD do
      local renewedAt, count, holder = unpackFrom('<ddd', state.holds, at)
      if holder == ticket and renewedAt + rule.periodMs > now then return at, renewedAt, count end
    end
  end

  return {
    decode = function(raw)
      if not raw then return { lockedUntil = 0, changedAt = now, total = 0, holds = '' } end
      local lockedUntil, changedAt, total, at = unpackFrom('<ddd', raw)
      return { lockedUntil = lockedUntil, changedAt = changedAt, total = total, holds = sub(raw, at) }
    end,

    encode = function(state)
      return pack('<ddd', state.lockedUntil, state.changedAt, state.total) .. state.holds
    end,

    available = function(state, rule, now)
      return rule.usable - used(state, rule, now)
    end,

    take = function(state, rule, now, permits, ticket)
      local total, live = used(state, rule, now)
      state.total = total + permits
      state.holds = sub(state.holds, live) .. pack('<ddd', now, permits, ticket)
    end,

    giveBack = function(state, rule, now, permits, _, ticket)
      local at, renewedAt, count = find(state, rule, now, ticket)
      if not at then return end
      local returned = min(permits, count)
      local hold = count > returned and pack('<ddd', renewedAt, count - returned, ticket) or ''
      state.total = state.total - returned
      state.holds = sub(state.holds, 1, at - 1) .. hold .. sub(state.holds, at + HOLD)
    end,

    renew = function(state, rule, now, ticket)
      local at, _, count = find(state, rule, now, ticket)
      if not at then return end
      state.holds = sub(state.holds, 1, at - 1) .. sub(state.holds, at + HOLD) .. pack('<ddd', now, count, ticket)
    end,

    waitMs = function() return RETRY_MS end,

    resetMs = function(state, rule, now)
      if state.holds == '' then return 0 end
      return max(0, unpackFrom('<d', state.holds, #state.holds - HOLD + 1) + rule.periodMs - now)
    end,
  }
end
