-- One step in a record's life. Each can be sent again safely if its reply is lost.
local record = review(input.id)
if not record then return answer({ outcome = 'unknown' }) end
local step, state = input.step, record.state
local own = record.runner == input.runner

if step == 'arm' then
  -- Only someone who was given the status URL, or is about to give it, sends this.
  if state == 'unarmed' then
    record.state = 'queued'
    enterLane(record, record.lane, math.max(0, record.arrivedAt + record.firstMs - now))
    save(record)
  end
elseif step == 'cancel' then
  -- It writes even if the record has ended, because WAIT covers only the writes of its own connection.
  if WAITING[state] then conclude(record, 'cancelled', 'It was cancelled before it ran.') else save(record) end
elseif step == 'abandon' then
  -- Its caller was refused, so it never ran and nobody will ask about it.
  if state == 'unarmed' or (record.direct and state ~= 'done') then
    record.runs = nil
    if state == 'interrupted' then
      record.state = 'cancelled'
      save(record)
    elseif state ~= 'cancelled' then
      record.keepMs = 1000
      conclude(record, 'cancelled', 'It was refused.')
    end
  end
elseif step == 'lose' then
  if state == 'released' then conclude(record, 'expired', 'The stored request is lost or damaged.') end
elseif step == 'run' then
  if state == 'released' or (state == 'running' and own) then
    call('ZREM', RELEASED, record.id)
    start(record, input.runner)
    return answer({ outcome = 'yours' })
  end
elseif step == 'renew' then
  if state == 'running' and own then start(record, input.runner) end
elseif step == 'interrupt' then
  if state == 'running' and own then conclude(record, 'interrupted', input.reason) end
elseif step == 'finish' and state ~= 'done' then
  -- A run that was given up for lost may still finish, and its result is then the truth.
  if state == 'running' or WAITING[state] then conclude(record, 'done') end
  record.state, record.reason = 'done', nil
  save(record)
  call('HSET', prefix .. 'r:' .. record.id, 'result', sealed)
  keep(record, 'result', #sealed)
  return answer({ outcome = 'known' })
end
return describe(record, 'known')
