-- Finds a request's listener and rule. The cost does not grow with the number of routes.
local hostnames = require("hostnames")
local url_paths = require("url_paths")

local routing = {}
local NONE = {}

local function index_by_path(matches, filters)
  local paths = { exact = {}, prefix = {}, longest = 0 }
  for _, match in ipairs(matches) do
    local path = url_paths.decoded(match.path)
    local by_path = match.exact and paths.exact or paths.prefix
    match.path = match.exact and path or path:gsub("/$", "")
    match.route = match.rule:match("^(.*)/") or match.rule
    match.unconditional = not (match.method or match.headers or match.query)
    match.filters = filters[match.rule]
    by_path[match.path] = by_path[match.path] or {}
    table.insert(by_path[match.path], match)
    paths.longest = math.max(paths.longest, #match.path)
  end
  return paths
end

-- Returns the listeners by port and hostname.
function routing.index(document)
  local listeners_by_port = {}
  for _, port in ipairs(document.ports or NONE) do
    local listeners = {}
    for _, listener in ipairs(port.listeners) do
      for pattern, matches in pairs(listener.hosts) do
        listener.hosts[pattern] = index_by_path(matches, document.filters or NONE)
      end
      listeners[listener.hostname] = listener
    end
    listeners_by_port[port.number] = listeners
  end
  return listeners_by_port
end

local function headers_agree(wanted)
  local headers = ngx.req.get_headers(0)
  for _, pair in ipairs(wanted) do
    local value = rawget(headers, pair[1]) -- a plain lookup would take "a_b" for "a-b"
    if (type(value) == "table" and table.concat(value, ",") or value) ~= pair[2] then
      return false
    end
  end
  return true
end

local function query_agrees(wanted)
  local query = ngx.req.get_uri_args(0)
  for _, pair in ipairs(wanted) do
    local value = query[pair[1]]
    if (type(value) == "table" and value[1] or value) ~= pair[2] then
      return false
    end
  end
  return true
end

local function first_agreeing(matches)
  if not matches then
    return nil
  elseif matches[1].unconditional then -- the usual case, which LuaJIT compiles best with no loop
    return matches[1]
  end
  for _, match in ipairs(matches) do
    if
      (not match.method or match.method == ngx.req.get_method())
      and (not match.headers or headers_agree(match.headers))
      and (not match.query or query_agrees(match.query))
    then
      return match
    end
  end
end

local SLASH = ("/"):byte()

local function match_path(paths, path)
  local match = first_agreeing(paths.exact[path])
  local length = math.min(#path, paths.longest)
  while not match and length >= 0 do
    if length == #path or path:byte(length + 1) == SLASH then
      match = first_agreeing(paths.prefix[path:sub(1, length)])
    end
    length = length - 1
  end
  return match
end

function routing.listener(listeners, host)
  return hostnames.best(listeners or NONE, host)
end

function routing.match(listener, host, path)
  local patterns = hostnames.patterns(host)
  for index = 1, #patterns do
    local paths = listener.hosts[patterns[index]]
    local match = paths and match_path(paths, path)
    if match then
      return match
    end
  end
end

return routing
