-- The twin of sliding.ts. The slots stay packed, so that a decision reads only the ends of the list.
local function sliding(slotOf)
  local SLOT, MAX_LOG_ENTRIES = 16, 10000

  -- The permits in use, and where the first live slot starts.
  local function used(state, rule, now)
    local total, slots = state.total, state.slots
    for at = 1, #slots, SLOT do
      local time, count = unpackFrom('<dd', slots, at)
      if time + rule.periodMs > now then return total, at end
      total = total - count
    end
    return 0, #slots + 1
  end

  return {
    decode = function(raw)
      if not raw then return { lockedUntil = 0, changedAt = now, total = 0, slots = '' } end
      local lockedUntil, changedAt, total, at = unpackFrom('<ddd', raw)
      return { lockedUntil = lockedUntil, changedAt = changedAt, total = total, slots = sub(raw, at) }
    end,

    encode = function(state)
      return pack('<ddd', state.lockedUntil, state.changedAt, state.total) .. state.slots
    end,

    available = function(state, rule, now)
      return rule.usable - used(state, rule, now)
    end,

    take = function(state, rule, now, permits)
      local total, live = used(state, rule, now)
      local slots = state.slots
      local kept, count = #slots, permits
      if live <= kept then
        local lastTime, lastCount = unpackFrom('<dd', slots, kept - SLOT + 1)
        if kept - live + 1 >= SLOT * MAX_LOG_ENTRIES or slotOf(lastTime, rule) == slotOf(now, rule) then
          kept, count = kept - SLOT, lastCount + permits
        end
      end
      state.total = total + permits
      state.slots = live > kept and pack('<dd', now, count) or sub(slots, live, kept) .. pack('<dd', now, count)
    end,

    giveBack = function(state, rule, _, permits, takenAt)
      local slots = state.slots
      for at = #slots - SLOT + 1, 1, -SLOT do
        local time, count = unpackFrom('<dd', slots, at)
        if slotOf(time, rule) == slotOf(takenAt, rule) then
          local returned = min(permits, count)
          local slot = count > returned and pack('<dd', time, count - returned) or ''
          state.total = state.total - returned
          state.slots = sub(slots, 1, at - 1) .. slot .. sub(slots, at + SLOT)
          return
        end
      end
    end,

    waitMs = function(state, rule, now, cost)
      local total, slots, time, count = state.total, state.slots, 0, 0
      for at = 1, #slots, SLOT do
        time, count = unpackFrom('<dd', slots, at)
        total = total - count
        if total + cost <= rule.usable + EPSILON then break end
      end
      return time + rule.periodMs - now
    end,

    resetMs = function(state, rule, now)
      if state.total <= EPSILON then return 0 end
      local left = unpackFrom('<d', state.slots, #state.slots - SLOT + 1) + rule.periodMs - now
      return left > 0 and left or 0
    end,
  }
end

function algorithms.w()
  return sliding(function(time, rule) return floor(time * 63 / rule.periodMs) end)
end

function algorithms.l()
  return sliding(function(time) return time end)
end
