-- The twin of bucket.ts.
local function bucket()
  local function debtOf(state, rule, now)
    if not state then return 0 end
    local changedAt, debt = unpackFrom('<dd', state, CHANGED_AT)
    debt = debt - (now - changedAt) * rule.limit
    return debt > 0 and debt or 0
  end

  return {
    debtOf = debtOf,

    take = function(state, rule, now, cost, wanted)
      local debt = debtOf(state, rule, now)
      local taken = fitting(rule.usable - debt / rule.periodMs, cost, wanted)
      if taken > 0 then debt = debt + taken * cost * rule.periodMs end
      local resetMs = debt / rule.limit
      return taken, rule.usable - debt / rule.periodMs, resetMs, resetMs, taken > 0 and pack('<ddd', 0, now, debt)
    end,

    waitMs = function(state, rule, now, cost)
      return (debtOf(state, rule, now) - (rule.usable - cost) * rule.periodMs) / rule.limit
    end,

    giveBack = function(state, rule, now, permits)
      return pack('<ddd', 0, now, max(0, debtOf(state, rule, now) - permits * rule.periodMs))
    end,
  }
end

algorithms.t = bucket
algorithms.k = bucket
