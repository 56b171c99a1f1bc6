if input.paused == true then call('HSET', META, 'paused', 1) end
if input.paused == false then call('HDEL', META, 'paused') end

local bytes, running, paused = unpack(call('HMGET', META, 'bytes', 'running', 'paused'))
local oldest = call('ZRANGE', ARRIVALS, 0, 0, 'WITHSCORES')[2]
return answer({
  depth = call('ZCARD', ARRIVALS),
  running = tonumber(running or 0),
  bytes = tonumber(bytes or 0),
  oldestAgeMs = oldest and math.max(0, now - oldest) or 0,
  paused = paused ~= false,
})
