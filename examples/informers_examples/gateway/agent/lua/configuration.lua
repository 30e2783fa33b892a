-- Routes, endpoints, weights and certificates: all that changes without a reload.
-- The agent posts them into a shared dict, and each worker keeps its own decoded copy.
local cjson = require("cjson")
local routing = require("routing")

local configuration = {}
local NONE = {}
local shared = ngx.shared.traffic
local current = { backends = {} }
local seen_version

local function inherit(backend, before)
  if before and before.balancer == backend.balancer then
    backend.memory = before.memory
  end
end

local function adopt(document)
  local traffic = document.traffic or NONE
  local backends = traffic.backends or {}
  for name, backend in pairs(backends) do
    inherit(backend, current.backends[name])
  end
  current = {
    ports = routing.index(document.routing or NONE),
    backends = backends,
    splits = traffic.splits or NONE,
    certificates = traffic.certificates or NONE,
  }
end

function configuration.load(generation, document)
  configuration.generation = generation
  adopt(document)
end

function configuration.publish(generation, json)
  local stored, problem = shared:safe_set("document", generation .. json)
  if not stored then
    return nil, problem
  end
  return shared:incr("version", 1, 0)
end

-- Checked on every request rather than on a timer, so that a change takes effect at once.
function configuration.current()
  local version = shared:get("version")
  if version ~= seen_version then
    seen_version = version
    local generation, document = configuration.generation, shared:get("document")
    -- The dict outlives a reload, and what was posted for other ports may not fit ours.
    if document and document:sub(1, #generation) == generation then
      adopt(cjson.decode(document:sub(#generation + 1)))
    end
  end
  return current
end

return configuration
