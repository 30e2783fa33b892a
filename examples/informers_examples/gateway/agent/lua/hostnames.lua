local hostnames = {}

-- The patterns that cover `host`, most specific first: a.b.c, *.b.c, *.c, then "".
-- Those of recent hosts are kept, as working them out costs more than the rest of a match.
local MOST_REMEMBERED, LONGEST_HOST = 1024, 253
local remembered, count = {}, 0

function hostnames.patterns(host)
  local patterns = remembered[host]
  if patterns then
    return patterns
  end
  patterns = { host }
  local dot = host:find(".", math.max(2, #host - LONGEST_HOST), true)
  while dot do
    patterns[#patterns + 1] = "*" .. host:sub(dot)
    dot = host:find(".", dot + 1, true)
  end
  patterns[#patterns + 1] = ""
  if count == MOST_REMEMBERED then
    remembered, count = {}, 0
  end
  if #host <= LONGEST_HOST then
    remembered[host], count = patterns, count + 1
  end
  return patterns
end

function hostnames.best(by_pattern, host)
  local patterns = hostnames.patterns(host)
  for index = 1, #patterns do
    local value = by_pattern[patterns[index]]
    if value then
      return value
    end
  end
end

return hostnames
