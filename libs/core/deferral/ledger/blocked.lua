-- The first of these lanes in which somebody waits. A backlog that nobody drains holds nobody up.
if call('EXISTS', prefix .. 'draining') == 1 or call('ZCOUNT', ARRIVALS, '-inf', now - 5000) == 0 then
  if call('HEXISTS', META, 'paused') == 1 then return answer({}) end
  for index, lane in ipairs(input) do
    local permitAt = call('HGET', PERMITS, lane)
    if permitAt then return answer({ index = index - 1, waitMs = math.max(0, permitAt - now) }) end
  end
end
return answer({})
