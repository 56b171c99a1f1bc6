-- The twin of fixed-window.ts.
function algorithms.f()
  -- When the current window opened, its count, and how long it has left.
  local function window(state, rule, now)
    if state then
      local openedAt, count = unpackFrom('<dd', state, BODY)
      local leftMs = openedAt + rule.periodMs - now
      if count > 0 and leftMs > 0 then return openedAt, count, leftMs end
    end
    return now, 0, 0
  end

  return {
    take = function(state, rule, now, cost, wanted)
      local openedAt, count, leftMs = window(state, rule, now)
      local taken = fitting(rule.usable - count, cost, wanted)
      if taken == 0 then return 0, rule.usable - count, leftMs, leftMs end
      count, leftMs = count + taken * cost, openedAt + rule.periodMs - now
      return taken, rule.usable - count, leftMs, leftMs, pack('<dddd', 0, now, openedAt, count)
    end,

    waitMs = function(state, rule, now)
      return (select(3, window(state, rule, now)))
    end,

    giveBack = function(state, rule, now, permits, takenAt)
      local openedAt, count = window(state, rule, now)
      return pack('<dddd', 0, now, openedAt, takenAt >= openedAt and max(0, count - permits) or count)
    end,
  }
end
