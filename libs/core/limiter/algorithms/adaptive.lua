-- The twin of adaptive.ts.
function algorithms.a()
  local bucket = bucket()

  local function periodOf(time, rule) return floor(time / rule.periodMs) end

  -- The warmth at `now`, and what its period has admitted so far.
  local function warmthOf(state, rule, now)
    if not state then return rule.floor, 0 end
    local changedAt, _, warmth, admitted = unpackFrom('<dddd', state, CHANGED_AT)
    local periods = periodOf(now, rule) - periodOf(changedAt, rule)
    if periods == 0 then return max(rule.floor, warmth), admitted end
    local following = min(1, max(2 * admitted / rule.limit, warmth / 2))
    return max(rule.floor, following / 2 ^ min(periods - 1, 64)), 0
  end

  local function tokens(warmth, rule, permits) return min(rule.usable, permits / warmth) end

  local function keepMs(state, rule, now, resetMs)
    local ends = (periodOf(now, rule) + 1) * rule.periodMs
    while warmthOf(state, rule, ends) > rule.floor do ends = ends + rule.periodMs end
    return max(ends - now, resetMs)
  end

  return {
    take = function(state, rule, now, cost, wanted)
      local debt, warmth, admitted = bucket.debtOf(state, rule, now), warmthOf(state, rule, now)
      local free = rule.usable - debt / rule.periodMs
      local taken = fitting(free == rule.usable and max(free * warmth, min(cost, free)) or free * warmth, cost, wanted)
      if taken > 0 then
        debt = debt + tokens(warmth, rule, taken * cost) * rule.periodMs
        state = pack('<ddddd', 0, now, debt, warmth, admitted + taken * cost)
      end
      local resetMs = debt / rule.limit
      free = (rule.usable - debt / rule.periodMs) * warmth
      return taken, free, resetMs, state and keepMs(state, rule, now, resetMs) or 0, taken > 0 and state
    end,

    waitMs = function(state, rule, now, cost)
      local from = now
      while true do
        local ends, warmth = (periodOf(from, rule) + 1) * rule.periodMs, warmthOf(state, rule, from)
        local waitMs = max(from - now, bucket.waitMs(state, rule, now, tokens(warmth, rule, cost)))
        if now + ceil(waitMs) < ends or (from > now and warmth == rule.floor) then return waitMs end
        from = ends
      end
    end,

    giveBack = function(state, rule, now, permits)
      local warmth, admitted = warmthOf(state, rule, now)
      return bucket.giveBack(state, rule, now, tokens(warmth, rule, permits)) .. pack('<dd', warmth, max(0, admitted - permits))
    end,
  }
end
