-- What the server that holds the queue says of itself, and how many replicas should confirm a write.
-- It is a script so that a Cluster sends it there.
local META, MISSED_MS = KEYS[1], 15000

local function section(name)
  local text = redis.pcall('INFO', name)
  return type(text) == 'string' and text or ''
end

local info = section('persistence') .. section('memory') .. section('replication')
local history, formerHistory = string.match(info, 'master_replid:(%x+)'), string.match(info, 'master_replid2:(%x+)')
local _, online = string.gsub(info, 'state=online,offset=%d+,lag=[0-2]%f[%D]', '')

-- A replica that has left may have been promoted, and then this master will lose what it takes. So it is still
-- expected for a while. The count is kept here, where an instance that starts meanwhile finds it.
local noted = redis.call('HMGET', META, 'replicas', 'history', 'missedAt')
local expected, missedAt = tonumber(noted[1]) or 0, tonumber(noted[3])
if not history or (expected == 0 and online == 0) then return { info, 0 } end

-- A promoted replica starts with none of its own. A master that has only restarted may still be replaced.
-- From Redis 7 on, one that restarts from an RDB file has a former history too, but it has followed nobody.
if noted[2] == formerHistory and not string.find(section('stats'), 'total_net_repl_input_bytes:0%s') then expected = 0 end
if noted[2] ~= history then missedAt = nil end
if online >= expected or now - (missedAt or now) >= MISSED_MS then
  expected, missedAt = online, nil
else
  missedAt = missedAt or now
end

-- A Redis that takes no writes now must still answer.
if expected ~= tonumber(noted[1]) or history ~= noted[2] or missedAt ~= tonumber(noted[3]) then
  redis.pcall('HSET', META, 'replicas', expected, 'history', history, 'missedAt', missedAt or '')
end
return { info, expected }
