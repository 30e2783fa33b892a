-- Endpoints, weights and certificates: what changes without a reload.
-- The agent posts them into a shared dict, and each worker keeps its own decoded copy.
local cjson = require("cjson")

local traffic = {}
local shared = ngx.shared.traffic
local current = { backends = {} }
local seen_version

local function adopt(document)
  local backends = document.backends or {}
  for name, backend in pairs(backends) do
    local before = current.backends[name]
    if before and before.balancer == backend.balancer then
      backend.memory = before.memory
    end
  end
  current = {
    backends = backends,
    splits = document.splits or {},
    certificates = document.certificates or {},
  }
end

function traffic.load(generation, document)
  traffic.generation = generation
  adopt(document)
end

function traffic.publish(generation, json)
  local stored, problem = shared:safe_set("document", generation .. json)
  if not stored then
    return nil, problem
  end
  return shared:incr("version", 1, 0)
end

-- Checked on every request rather than on a timer, so that a change takes effect at once.
function traffic.current()
  local version = shared:get("version")
  if version ~= seen_version then
    seen_version = version
    local generation, document = traffic.generation, shared:get("document")
    -- The dict outlives a reload, and what was posted for other routes may not fit ours.
    if document and document:sub(1, #generation) == generation then
      adopt(cjson.decode(document:sub(#generation + 1)))
    end
  end
  return current
end

return traffic
