-- Each endpoint in turn.
local round_robin = {}

function round_robin.pick(memory, endpoints)
  if #endpoints == 1 then
    return endpoints[1]
  end
  memory.turn = (memory.turn or math.random(#endpoints)) + 1
  return endpoints[memory.turn % #endpoints + 1]
end

return round_robin
