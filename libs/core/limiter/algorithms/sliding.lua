-- The twin of sliding.ts. The slots go newest first, so that a busy key's next request changes only the start.
local function sliding(slotsPerPeriod)
  local SLOT, SLOTS, MAX_LOG_ENTRIES = 16, BODY + 8, 10000

  local function sameSlot(one, other, rule)
    if one == other or not slotsPerPeriod then return one == other end
    one, other = one * slotsPerPeriod / rule.periodMs, other * slotsPerPeriod / rule.periodMs
    return one - one % 1 == other - other % 1
  end

  return {
    take = function(state, rule, now, cost, wanted, _, rest)
      local periodMs, last, total, time, count = rule.periodMs, 0
      if state then total, time, count = unpackFrom('<ddd', state, BODY) end
      if state and time + periodMs > now then
        last = #state
        while last > SLOTS + SLOT do
          local oldTime, oldCount = unpackFrom('<dd', state, last - SLOT + 1)
          if oldTime + periodMs > now then break end
          total, last = total - oldCount, last - SLOT
        end
      else
        total = 0
      end

      local taken = fitting(rule.usable - total, cost, wanted)
      if taken == 0 then
        local resetMs = total > EPSILON and time + periodMs - now or 0
        return 0, rule.usable - total, resetMs, resetMs
      end
      if last > 0 and (last > SLOTS + SLOT * (MAX_LOG_ENTRIES - 1) or sameSlot(time, now, rule)) then
        if last > SLOTS + SLOT then rest = sub(state, SLOTS + SLOT, last) end
      else
        count, rest = 0, last > 0 and sub(state, SLOTS, last)
      end
      total, count = total + taken * cost, count + taken * cost
      return taken, rule.usable - total, periodMs, periodMs, pack('<ddddd', 0, now, total, now, count), rest
    end,

    waitMs = function(state, rule, now, cost)
      local total, time, count = unpackFrom('<d', state, BODY)
      for at = #state - SLOT + 1, SLOTS, -SLOT do
        time, count = unpackFrom('<dd', state, at)
        total = total - count
        if total + cost <= rule.usable + EPSILON then break end
      end
      return time + rule.periodMs - now
    end,

    giveBack = function(state, rule, now, permits, takenAt)
      for at = SLOTS, #state, SLOT do
        local time, count = unpackFrom('<dd', state, at)
        if sameSlot(time, takenAt, rule) then
          local returned = min(permits, count)
          local slot = count > returned and pack('<dd', time, count - returned) or ''
          local slots = sub(state, SLOTS, at - 1) .. slot .. sub(state, at + SLOT)
          return slots ~= '' and pack('<ddd', 0, now, unpackFrom('<d', state, BODY) - returned) .. slots
        end
      end
      return state
    end,
  }
end

function algorithms.w() return sliding(63) end
algorithms.l = sliding
