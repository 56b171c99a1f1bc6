-- Every ledger script ends here: its own file is the body of `handle`, which runs once for each call.
local replies = {}
for place, input in ipairs(cjson.decode(ARGV[1])) do
  replies[place] = handle(input, input.sealedAt and ARGV[input.sealedAt])
end
return replies
