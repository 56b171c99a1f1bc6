-- The twin of concurrency.ts.
function algorithms.c()
  local HOLD, HOLDS, RETRY_MS = 24, BODY + 8, 1000

  -- The state without the live hold of `ticket`, in two halves, and that hold.
  local function around(state, rule, now, ticket)
    for at = HOLDS, #state, HOLD do
      local renewedAt, count, holder = unpackFrom('<ddd', state, at)
      if holder == ticket and renewedAt + rule.periodMs > now then
        return sub(state, HOLDS, at - 1), sub(state, at + HOLD), renewedAt, count
      end
    end
  end

  return {
    take = function(state, rule, now, cost, wanted, ticket)
      state = state or pack('<ddd', 0, now, 0)
      local total, live = unpackFrom('<d', state, BODY), HOLDS
      while live <= #state do
        local renewedAt, count = unpackFrom('<dd', state, live)
        if renewedAt + rule.periodMs > now then break end
        total, live = total - count, live + HOLD
      end
      if live > #state then total = 0 end

      local taken = fitting(rule.usable - total, cost, wanted)
      if taken == 0 then
        local resetMs = live <= #state and unpackFrom('<d', state, #state - HOLD + 1) + rule.periodMs - now or 0
        return 0, rule.usable - total, resetMs, resetMs
      end
      total = total + taken * cost
      state = pack('<ddd', 0, now, total) .. sub(state, live) .. pack('<ddd', now, taken * cost, ticket)
      return taken, rule.usable - total, rule.periodMs, rule.periodMs, state
    end,

    waitMs = function() return RETRY_MS end,

    giveBack = function(state, rule, now, permits, _, ticket)
      local before, after, renewedAt, count = around(state, rule, now, ticket)
      if not before then return state end
      local returned = min(permits, count)
      local hold = count > returned and pack('<ddd', renewedAt, count - returned, ticket) or ''
      return pack('<ddd', 0, now, unpackFrom('<d', state, BODY) - returned) .. before .. hold .. after
    end,

    renew = function(state, rule, now, _, _, ticket)
      local before, after, _, count = around(state, rule, now, ticket)
      if not before then return state end
      return pack('<dd', 0, now) .. sub(state, BODY, HOLDS - 1) .. before .. after .. pack('<ddd', now, count, ticket)
    end,
  }
end
