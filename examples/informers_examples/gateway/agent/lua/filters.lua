-- Changes to headers, rewrites and redirects.
local response = require("ngx.resp")
local url_paths = require("url_paths")

local filters = {}
local NONE = {}
local COLON = (":"):byte()
local USUAL_PORT = { http = 80, https = 443 }

local function append(name, value)
  local sent = rawget(ngx.req.get_headers(0), name:lower())
  sent = type(sent) == "table" and table.concat(sent, ",") or sent
  ngx.req.set_header(name, sent and sent .. "," .. value or value)
end

-- A host in the request line overrides the header, and is the one that chooses the route.
function filters.host_agrees(host)
  local sent = ngx.var.http_host
  if not sent or sent == host then
    return sent ~= nil
  end
  return (sent:sub(1, #host) == host and sent:byte(#host + 1) == COLON)
    or sent:lower():gsub(":%d*$", ""):gsub("%.$", "") == host
end

function filters.describe_client()
  local var = ngx.var
  if not filters.host_agrees(var.host) then
    ngx.req.set_header("Host", var.host)
  end
  append("X-Forwarded-For", var.remote_addr)
  ngx.req.set_header("X-Forwarded-Proto", var.scheme)
end

function filters.modify_headers(changes)
  for _, pair in ipairs(changes.set or NONE) do
    ngx.req.set_header(pair[1], pair[2])
  end
  for _, pair in ipairs(changes.add or NONE) do
    append(pair[1], pair[2])
  end
  for _, name in ipairs(changes.remove or NONE) do
    ngx.req.clear_header(name)
  end
end

function filters.modify_response(changes)
  for _, pair in ipairs(changes.set or NONE) do
    ngx.header[pair[1]] = pair[2]
  end
  for _, pair in ipairs(changes.add or NONE) do
    response.add_header(pair[1], pair[2])
  end
  for _, name in ipairs(changes.remove or NONE) do
    ngx.header[name] = nil
  end
end

-- Returns the path and query to ask the backend for.
function filters.rewrite(rewrite, matched_prefix)
  if rewrite.hostname then
    ngx.req.set_header("Host", rewrite.hostname)
  end
  return url_paths.target(rewrite, matched_prefix)
end

function filters.redirect(match, listener_port)
  local redirect = match.filters.redirect
  local scheme = redirect.scheme or ngx.var.scheme
  local port = redirect.port or USUAL_PORT[redirect.scheme] or listener_port
  local authority = redirect.hostname or ngx.var.host
  if port ~= USUAL_PORT[scheme] then
    authority = authority .. ":" .. port
  end
  local target = url_paths.target(redirect, match.path)
  return ngx.redirect(scheme .. "://" .. authority .. target, redirect.status)
end

return filters
