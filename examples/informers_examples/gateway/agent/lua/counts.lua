-- Counts requests in each worker, and queues the sums once a second for the agent to collect.
-- A route's sums are one list: the statuses 1xx to 5xx, the milliseconds, then the buckets.
local cjson = require("cjson")
local new_table = require("table.new")

local counts = {}
local shared = ngx.shared.counts
local CLASSES, MILLISECONDS = 5, 6
local bounds
local routes, dropped_mirrors = {}, 0

function counts.load(bucket_bounds)
  bounds = bucket_bounds
end

local function zeros(length)
  local list = new_table(length, 0)
  for index = 1, length do
    list[index] = 0
  end
  return list
end

-- If the queue is full, the sums go on growing until it has room.
function counts.flush()
  if not next(routes) and dropped_mirrors == 0 then
    return
  end
  local entries = {}
  for route, sums in pairs(routes) do
    -- LuaJIT writes numbers several times faster than cjson does.
    entries[#entries + 1] = cjson.encode(route) .. ":[" .. table.concat(sums, ",") .. "]"
  end
  local report = '{"routes":{%s},"dropped_mirrors":%d}'
  if shared:rpush("sums", report:format(table.concat(entries, ","), dropped_mirrors)) then
    routes, dropped_mirrors = {}, 0
  end
end

function counts.request(route, status, seconds)
  local sums = routes[route]
  if not sums then
    sums = zeros(MILLISECONDS + #bounds + 1)
    routes[route] = sums
  end
  local class, bucket = math.max(1, math.min(CLASSES, math.floor(status / 100))), 1
  while bounds[bucket] and seconds > bounds[bucket] do
    bucket = bucket + 1
  end
  sums[class] = sums[class] + 1
  sums[MILLISECONDS] = sums[MILLISECONDS] + math.max(0, math.floor(seconds * 1000 + 0.5))
  sums[MILLISECONDS + bucket] = sums[MILLISECONDS + bucket] + 1
  if ngx.worker.exiting() then -- a draining worker has no timers
    counts.flush()
  end
end

function counts.drop_mirror()
  dropped_mirrors = dropped_mirrors + 1
end

function counts.hand_over()
  for _ = 1, shared:llen("sums") do
    ngx.say(shared:lpop("sums"))
  end
end

return counts
