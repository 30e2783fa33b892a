-- Routes, endpoints, weights and certificates: all that changes without a reload.
-- The agent posts them into a shared dict, and each worker keeps its own decoded copy.
--
-- A generation names one load of nginx.conf, and an epoch one whole document. A backend that is
-- posted alone is stored under its epoch, and a worker looks for it when it next needs it.
local cjson = require("cjson")
local routing = require("routing")

local configuration = {}
local NONE = {}
local shared = ngx.shared.traffic
local current = { backends = {} }
local seen_version
local ID_LENGTH = 16

local function inherit(backend, before)
  if before and before.balancer == backend.balancer then
    backend.memory = before.memory
  end
end

local function adopt(epoch, document)
  local traffic = document.traffic or NONE
  local backends = traffic.backends or {}
  for name, backend in pairs(backends) do
    inherit(backend, current.backends[name])
  end
  current = {
    epoch = epoch,
    version = 0,
    ports = routing.index(document.routing or NONE),
    backends = backends,
    splits = traffic.splits or NONE,
    certificates = traffic.certificates or NONE,
  }
end

function configuration.load(generation, document)
  configuration.generation = generation
  adopt(generation, document)
end

function configuration.publish(generation, epoch, json)
  local stored, problem = shared:safe_set("document", generation .. epoch .. json)
  if stored then
    stored, problem = shared:safe_set("document's ids", generation .. epoch)
  end
  return stored and shared:incr("version", 1, 0), problem
end

local function forget_earlier_backends(epoch)
  if shared:get("backends' epoch") ~= epoch then
    for _, key in ipairs(shared:get_keys(0)) do
      if key:find("^backend ") then
        shared:delete(key)
      end
    end
    shared:safe_set("backends' epoch", epoch)
  end
end

function configuration.publish_backends(epoch, json)
  forget_earlier_backends(epoch)
  for name, backend in pairs(cjson.decode(json)) do
    local stored, problem = shared:safe_set("backend " .. epoch .. name, cjson.encode(backend))
    if not stored then
      return nil, problem
    end
  end
  return shared:incr("version", 1, 0)
end

local function catch_up()
  local generation = configuration.generation
  local ids = shared:get("document's ids")
  -- The dict outlives a reload, and what was posted for other ports may not fit ours.
  if ids and ids:sub(1, ID_LENGTH) == generation and ids ~= generation .. current.epoch then
    local document = shared:get("document")
    if document and document:sub(1, ID_LENGTH) == generation then
      local epoch = document:sub(ID_LENGTH + 1, 2 * ID_LENGTH)
      adopt(epoch, cjson.decode(document:sub(2 * ID_LENGTH + 1)))
    end
  end
end

-- Checked on every request rather than on a timer, so that a change takes effect at once.
function configuration.current()
  local version = shared:get("version")
  if version ~= seen_version then
    seen_version = version
    catch_up()
    current.version = version or 0
  end
  return current
end

-- The backend as of the last call of `current`.
function configuration.backend(name)
  local backend = current.backends[name]
  if backend and backend.version ~= seen_version then
    local json = shared:get("backend " .. current.epoch .. name)
    if json and json ~= backend.json then
      local before = backend
      backend = cjson.decode(json)
      backend.json, current.backends[name] = json, backend
      inherit(backend, before)
    end
    backend.version = seen_version
  end
  return backend
end

return configuration
