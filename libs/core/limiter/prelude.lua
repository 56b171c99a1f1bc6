-- What the algorithms share. Each adds a factory under its letter, so a batch builds only those it uses.
--
-- A state stays packed, because tables are the dearest thing here. It starts with `lockedUntil`, which
-- algorithms leave at 0, and `changedAt`. An algorithm has these functions, and none changes anything:
--
--   take(state or false, rule, now, cost, wanted, ticket, rest) -> taken, free, resetMs, keepMs, state, rest
--   waitMs(state or false, rule, now, cost)
--   giveBack(state, rule, now, permits, takenAt, ticket) -> state
--
-- `take` charges as many of `wanted` equal requests as fit, and gives a state only if that is any. It may
-- give the state's end apart, as `rest`, which spares a busy key a copy for each request.
local pack, unpackFrom, sub = struct.pack, struct.unpack, string.sub
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local EPSILON, CHANGED_AT, BODY = 1e-9, 9, 17
local algorithms = {}
-- In whole milliseconds a window could end up to one too soon. 1/1024ths keep sums of times exact.
now = now + floor(time[2] % 1000 * 1.024) / 1024

local function fitting(free, cost, wanted)
  if wanted == 0 then return 0 end
  local room = free / cost + EPSILON
  return room >= wanted and wanted or room >= 1 and floor(room) or 0
end
