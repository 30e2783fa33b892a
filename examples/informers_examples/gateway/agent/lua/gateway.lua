-- nginx's entry points, in the order that it calls them.
local cjson = require("cjson")
local certificates = require("certificates")
local control = require("control")
local filters = require("filters")
local routing = require("routing")
local split = require("split")
local traffic = require("traffic")
local upstream = require("upstream")

local gateway = {}

-- Users' text arrives here as JSON data. None of it is ever part of nginx.conf or of Lua source.
function gateway.load(generation)
  local file = assert(io.open(generation .. ".json"))
  local configuration = cjson.decode(file:read("*a"))
  file:close()
  routing.load(configuration.routing or {})
  traffic.load(generation, configuration.traffic or {})
end

function gateway.start_worker()
  math.randomseed(ngx.now() * 1000 + ngx.worker.pid())
  control.announce_worker(traffic.generation)
end

function gateway.handshake(port)
  local server_name = certificates.server_name()
  local listener = routing.listener(port, server_name)
  local offered = listener and traffic.current().certificates[listener.name]
  if not (offered and certificates.present(offered, server_name)) then
    return ngx.exit(ngx.ERROR)
  end
end

function gateway.route(port)
  local var = ngx.var
  local host = var.host
  local listener = routing.listener(port, host)
  if not listener then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  if var.scheme == "https" then
    -- A connection made for one listener must not reach the routes of another.
    if routing.listener(port, (var.ssl_server_name or ""):lower()) ~= listener then
      return ngx.exit(421)
    end
  end
  local match = routing.match(listener, host, var.uri)
  if not match then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  if match.filters.redirect then
    return filters.redirect(match, port)
  end

  local current = traffic.current()
  local backend, status = split.choose(current.splits[match.rule], current.backends)
  if not backend then
    return ngx.exit(status)
  end
  filters.describe_client()
  filters.modify_headers(match.filters)
  upstream.use(backend)
end

gateway.balance = upstream.pick
gateway.log = upstream.finish

return gateway
