-- nginx's entry points, in the order that it calls them.
-- What is known of a request is kept in its `ngx.ctx`, which is called `request` everywhere.
local cjson = require("cjson")
local backend_tls = require("backend_tls")
local certificates = require("certificates")
local configuration = require("configuration")
local control = require("control")
local filters = require("filters")
local routing = require("routing")
local split = require("split")
local upstream = require("upstream")

local gateway = {}
local NONE = {}
local var = ngx.var

-- Users' text arrives here as JSON data. None of it is ever part of nginx.conf or of Lua source.
function gateway.load(generation, pool_count)
  local file = assert(io.open(generation .. ".json"))
  local document = cjson.decode(file:read("*a"))
  file:close()
  backend_tls.load((document.traffic or NONE).authorities, pool_count)
  configuration.load(generation, document)
end

function gateway.start_worker()
  math.randomseed(ngx.now() * 1000 + ngx.worker.pid())
  control.announce_worker(configuration.generation)
end

function gateway.handshake(port)
  local current, server_name = configuration.current(), certificates.server_name()
  local listener = routing.listener(current.ports[port], server_name)
  local offered = listener and current.certificates[listener.name]
  if not (offered and certificates.present(offered, server_name)) then
    return ngx.exit(ngx.ERROR)
  end
end

-- A change of location empties `ngx.ctx`. No other request runs before `proceed` takes this.
local handed_over

local function hand_over(request)
  local location = request.backend and backend_tls.location(request.backend)
  if not location then
    request.backend, request.status = nil, request.status or ngx.HTTP_INTERNAL_SERVER_ERROR
  end
  handed_over = request
  return ngx.exec(location or "@plain")
end

function gateway.route(port, secure)
  local current, host = configuration.current(), var.host
  local listeners = current.ports[port]
  local listener = routing.listener(listeners, host)
  if not listener then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end
  -- A connection made for one listener must not reach the routes of another.
  if secure and routing.listener(listeners, (var.ssl_server_name or ""):lower()) ~= listener then
    return ngx.exit(421)
  end
  local match = routing.match(listener, host, var.uri)
  if not match then
    return ngx.exit(ngx.HTTP_NOT_FOUND)
  end

  local request = ngx.ctx
  local backend, status = split.choose(current.splits[match.rule], current.backends)
  request.match, request.backend, request.status = match, backend, status
  if match.filters or not backend or backend.tls or not filters.host_agrees(host) then
    request.port = port
    return hand_over(request)
  end
end

function gateway.proceed()
  local request = handed_over
  ngx.ctx, handed_over = request, nil
  local wanted = request.match.filters or NONE
  if wanted.redirect then
    return filters.redirect(request.match, request.port)
  end
  if not request.backend then
    return ngx.exit(request.status)
  end
  filters.describe_client()
  filters.modify_headers(wanted)
  var.gateway_uri = var.request_uri
  backend_tls.prepare(request.backend)
end

function gateway.balance()
  return upstream.pick(ngx.ctx)
end

function gateway.log()
  upstream.finish(ngx.ctx)
end

return gateway
