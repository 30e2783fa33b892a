local hostnames = {}

-- Calls `accept(value, ...)` for each pattern that covers `host`, most specific first,
-- until it returns something: a.b.c, *.b.c, *.c, then "".
function hostnames.search(by_pattern, host, accept, ...)
  local pattern, dot = host, 1
  while true do
    local value = by_pattern[pattern]
    local found = value and accept(value, ...)
    if found or pattern == "" then
      return found
    end
    dot = host:find(".", dot + 1, true)
    pattern = dot and "*" .. host:sub(dot) or ""
  end
end

local function itself(value)
  return value
end

function hostnames.best(by_pattern, host)
  return hostnames.search(by_pattern, host, itself)
end

return hostnames
