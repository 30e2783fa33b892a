-- nginx's entry points, in the order that it calls them.
-- What is known of a request is kept in its `ngx.ctx`, which is called `request` everywhere.
local cjson = require("cjson")
local backend_tls = require("backend_tls")
local certificates = require("certificates")
local configuration = require("configuration")
local control = require("control")
local cors = require("cors")
local counts = require("counts")
local deadline = require("deadline")
local filters = require("filters")
local mirrors = require("mirrors")
local routing = require("routing")
local split = require("split")
local upstream = require("upstream")

local gateway = {}
local NONE = {}
local var = ngx.var

-- Users' text arrives here as JSON data. None of it is ever part of nginx.conf or of Lua source.
function gateway.load(generation, pool_count, bucket_bounds)
  local file = assert(io.open(generation .. ".json"))
  local document = cjson.decode(file:read("*a"))
  file:close()
  backend_tls.load((document.traffic or NONE).authorities, pool_count)
  counts.load(bucket_bounds)
  configuration.load(generation, document)
end

function gateway.start_worker()
  math.randomseed(ngx.now() * 1000 + ngx.worker.pid())
  control.announce_worker(configuration.generation)
  ngx.timer.every(1, counts.flush)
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

  -- Naming the fields that upstream.lua sets saves the table from growing.
  local request = { match = match, backend = match.only_backend, endpoint = false, started = 0 }
  ngx.ctx = request
  var.gateway_route = match.route
  local host_agrees = filters.host_agrees(host)
  if host_agrees and match.version == current.version then
    return
  end

  local rule = current.splits[match.rule]
  local share, status = split.choose(rule, configuration.backend)
  local backend = share and configuration.backend(share.backend)
  request.backend = backend
  if not share or match.filters or share.filters or backend.tls or not host_agrees then
    request.port, request.status = port, status
    request.filters, request.backend_filters = match.filters, share and share.filters
    return hand_over(request)
  elseif not rule.shares[2] then -- the answer stays the same until something is posted
    match.only_backend, match.version = backend, current.version
  end
end

-- In place of `route`, for the copy of a request that is on its way to a mirror.
function gateway.route_copy()
  local request, name = ngx.ctx, mirrors.take_backend()
  configuration.current()
  local backend = configuration.backend(name)
  if not (backend and backend.endpoints[1]) then
    counts.drop_mirror()
    return ngx.exit(ngx.HTTP_SERVICE_UNAVAILABLE)
  end
  request.backend, request.filters = backend, { timeout = mirrors.SECONDS }
  return hand_over(request)
end

function gateway.proceed()
  local request = handed_over
  ngx.ctx, handed_over = request, nil
  local match, wanted = request.match, request.filters or NONE
  if wanted.cors then
    cors.inspect(wanted.cors, request)
  end
  if request.preflight then
    return ngx.exit(ngx.HTTP_NO_CONTENT)
  elseif wanted.redirect then
    return filters.redirect(match, request.port)
  end

  if match then -- a copy has been described already
    filters.describe_client()
  end
  filters.modify_headers(wanted)
  local target = wanted.rewrite and filters.rewrite(wanted.rewrite, match.path) or var.request_uri
  if wanted.mirrors then
    mirrors.send(wanted.mirrors, target)
  end
  if not request.backend then
    return ngx.exit(request.status)
  end
  filters.modify_headers(request.backend_filters or NONE)
  var.gateway_host, var.gateway_uri = ngx.req.get_headers(0).host or "", target
  backend_tls.prepare(request.backend)
  if wanted.timeout then
    deadline.start(request, wanted.timeout)
  end
end

function gateway.balance()
  return upstream.pick(ngx.ctx)
end

function gateway.filter_headers()
  local request = ngx.ctx
  local wanted = request.filters or NONE
  if request.deadline then
    deadline.check_headers(request)
  end
  if wanted.cors then
    cors.describe(wanted.cors, request)
  end
  filters.modify_response(wanted.response or NONE)
  filters.modify_response((request.backend_filters or NONE).response or NONE)
end

function gateway.filter_body()
  local request = ngx.ctx
  return request.deadline and deadline.check_body(request)
end

function gateway.log()
  local request = ngx.ctx
  upstream.finish(request)
  local route = request.match and request.match.route or ""
  counts.request(route, ngx.status, ngx.now() - ngx.req.start_time())
end

function gateway.log_copy()
  upstream.finish(ngx.ctx)
end

return gateway
