-- What the server that holds the queue says of itself. It is a script so that a Cluster sends it there.
local info = ''
for _, section in ipairs({ 'persistence', 'memory', 'replication' }) do
  local text = redis.pcall('INFO', section)
  if type(text) == 'string' then info = info .. text end
end
return info
