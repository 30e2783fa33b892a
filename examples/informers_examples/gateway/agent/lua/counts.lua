-- Counts requests in each worker, and queues the sums once a second for the agent to collect.
local cjson = require("cjson")

local counts = {}
local shared = ngx.shared.counts
local bounds
local routes, dropped_mirrors = {}, 0

function counts.load(bucket_bounds)
  bounds = bucket_bounds
end

local function zeros(length)
  local list = {}
  for index = 1, length do
    list[index] = 0
  end
  return list
end

-- If the queue is full, the sums go on growing until it has room.
function counts.flush()
  if next(routes) or dropped_mirrors > 0 then
    if shared:rpush("sums", cjson.encode({ routes = routes, dropped_mirrors = dropped_mirrors })) then
      routes, dropped_mirrors = {}, 0
    end
  end
end

function counts.request(route, status, seconds)
  local sums = routes[route]
  if not sums then
    sums = { classes = zeros(5), buckets = zeros(#bounds + 1), seconds = 0 }
    routes[route] = sums
  end
  local class, bucket = math.max(1, math.min(5, math.floor(status / 100))), 1
  while bounds[bucket] and seconds > bounds[bucket] do
    bucket = bucket + 1
  end
  sums.classes[class] = sums.classes[class] + 1
  sums.buckets[bucket] = sums.buckets[bucket] + 1
  sums.seconds = sums.seconds + seconds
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
