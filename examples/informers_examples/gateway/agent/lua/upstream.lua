-- Sends a request to one of a backend's endpoints, and to another if that one is unreachable.
--
-- A balancer is a file in balancers/ that returns a table with:
--   pick(memory, endpoints)                     -> one of the endpoints, each with an `id`
--   observe(memory, endpoint, seconds, failed)  optional; called once for every pick
-- `memory` is a table per backend and worker, which outlives changes of endpoints.
local nginx_balancer = require("ngx.balancer")
local deadline = require("deadline")

local upstream = {}
local MAX_TRIES = 3

local function prepare(backend)
  local found, balancer = pcall(require, "balancers." .. backend.balancer:gsub("[^%w_]", ""))
  if not found then
    ngx.log(ngx.WARN, "using round_robin, as a balancer cannot be loaded: ", balancer)
    balancer = require("balancers.round_robin")
  end
  for _, endpoint in ipairs(backend.endpoints) do
    endpoint.address = endpoint[1]:find(":", 1, true) and "[" .. endpoint[1] .. "]" or endpoint[1]
    endpoint.id = endpoint.address .. ":" .. endpoint[2]
  end
  backend.policy, backend.memory = balancer, backend.memory or {}
end

local function observe(request, seconds, failed)
  local backend = request.backend
  if backend.policy.observe then
    backend.policy.observe(backend.memory, request.endpoint, seconds, failed)
  end
end

local function without(endpoints, unwanted)
  local rest = {}
  for _, endpoint in ipairs(endpoints) do
    if endpoint ~= unwanted then
      rest[#rest + 1] = endpoint
    end
  end
  return rest
end

function upstream.pick(request)
  local backend = request.backend
  if not backend.policy then
    prepare(backend)
  end
  if request.endpoint then
    observe(request, ngx.now() - request.started, true)
    local untried = request.untried or backend.endpoints
    if #untried > 1 then
      request.untried = without(untried, request.endpoint)
    end
  elseif #backend.endpoints > 1 then
    nginx_balancer.set_more_tries(math.min(#backend.endpoints, MAX_TRIES) - 1)
  end
  if request.deadline and not deadline.limit_attempt(request) then
    request.endpoint = nil
    return
  end
  request.endpoint = backend.policy.pick(backend.memory, request.untried or backend.endpoints)
  request.started = ngx.now()
  assert(nginx_balancer.set_current_peer(request.endpoint.address, request.endpoint[2]))
end

function upstream.finish(request)
  if request.endpoint and request.backend.policy.observe then
    -- Time to the headers, so that a long download does not count against its endpoint.
    local seconds = tonumber((ngx.var.upstream_header_time or ""):match("[%d.]+$") or "")
    local status = ngx.status
    observe(request, seconds or ngx.now() - request.started, status >= 502 and status <= 504)
  end
end

return upstream
