-- The cheaper of two random endpoints. Cost is recent latency times requests in flight.
local ewma = {}

local DECAY_SECONDS = 10
local FAILURE_SECONDS = 1 -- or an endpoint that fails fast would attract traffic
local CLOCK_TICK = 0.001

-- A backend's endpoint list is replaced, not edited, so these records follow it by id.
local function record_of(memory, endpoint)
  memory.records = memory.records or {}
  local record = memory.records[endpoint.id]
  if not record then
    local total, count, now = 0, 0, ngx.now()
    for id, other in pairs(memory.records) do
      if other.in_flight == 0 and now - other.updated > 6 * DECAY_SECONDS then
        memory.records[id] = nil
      else
        total, count = total + other.latency, count + 1
      end
    end
    record = { latency = total / math.max(count, 1), updated = now, in_flight = 0, guess = true }
    memory.records[endpoint.id] = record
  end
  return record
end

local function retained(record)
  return math.exp(math.min(record.updated - ngx.now(), 0) / DECAY_SECONDS)
end

-- Latency fades while an endpoint is unused, so a slow one is tried again in time.
local function cost(record)
  return (record.latency * retained(record) + CLOCK_TICK) * (record.in_flight + 1)
end

function ewma.pick(memory, endpoints)
  local first = math.random(#endpoints)
  local second = (first + math.random(math.max(#endpoints - 1, 1)) - 1) % #endpoints + 1
  local one, other = endpoints[first], endpoints[second]
  local chosen = cost(record_of(memory, other)) < cost(record_of(memory, one)) and other or one
  local record = record_of(memory, chosen)
  record.in_flight = record.in_flight + 1
  return chosen
end

function ewma.observe(memory, endpoint, seconds, failed)
  local record = record_of(memory, endpoint)
  local sample = failed and math.max(seconds, FAILURE_SECONDS) or seconds
  local weight = record.guess and 0 or retained(record)
  record.latency = record.latency * weight + sample * (1 - weight)
  record.updated, record.in_flight, record.guess = ngx.now(), record.in_flight - 1, false
end

return ewma
