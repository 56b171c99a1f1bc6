-- Brings the caller's tombstones up to date, and tells Redis's memory limit where it may be read.
local function info(section, field)
  local text = redis.pcall('INFO', section)
  return type(text) == 'string' and string.match(text, '\n' .. field .. ':(%w+)')
end

-- A server that has restarted or taken another's place may lack the latest tombstones.
local server, noted = info('server', 'run_id'), call('HGET', META, 'server')
if server and noted and noted ~= '' and server ~= noted then beginEpoch() end
-- The write also makes this fail on a replica or a full Redis.
call('HSET', META, 'server', server or noted or '')
return reply(tonumber(info('memory', 'maxmemory') or 0))
