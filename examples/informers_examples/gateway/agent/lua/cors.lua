-- Answers preflight requests, and tells browsers who may read a response.
local response = require("ngx.resp")
local hostnames = require("hostnames")

local cors = {}
local USUAL_PORT = { http = "80", https = "443" }
local GRANTS = {
  "Allow-Origin", "Allow-Credentials", "Allow-Methods", "Allow-Headers", "Expose-Headers", "Max-Age",
}

local function allows(policy, origin)
  if policy.origins["*"] then
    return true
  end
  local scheme, host, rest = origin:lower():match("^(https?)://([%w.-]+)(.*)$")
  local port = rest == "" and USUAL_PORT[scheme] or (rest or ""):match("^:(%d+)$")
  local patterns = port and policy.origins[scheme .. ":" .. port]
  if patterns and not patterns.set then
    patterns.set = {}
    for _, pattern in ipairs(patterns) do
      patterns.set[pattern] = true
    end
  end
  return patterns and hostnames.best(patterns.set, host)
end

local function has_wildcard(names)
  for _, name in ipairs(names) do
    if name == "*" then
      return true
    end
  end
end

-- Browsers take "*" literally when there are credentials, so it is always spelt out.
local function listed(names, everything)
  if has_wildcard(names) then
    return everything()
  end
  return names[1] and table.concat(names, ", ")
end

local function asked_method()
  return ngx.var.http_access_control_request_method
end

local function asked_headers()
  return ngx.var.http_access_control_request_headers
end

local function response_headers()
  local names = {}
  for name in pairs(ngx.resp.get_headers(0)) do
    names[#names + 1] = name
  end
  return table.concat(names, ", ")
end

-- Called before any filter has changed the request.
function cors.inspect(policy, request)
  local origin = ngx.var.http_origin
  request.origin = origin and allows(policy, origin) and origin
  request.preflight = origin and asked_method() and ngx.req.get_method() == "OPTIONS"
end

function cors.describe(policy, request)
  local header = ngx.header
  for _, name in ipairs(GRANTS) do
    header["Access-Control-" .. name] = nil -- the route decides, whatever the backend says
  end
  response.add_header("Vary", "Origin")
  if not request.origin then
    return
  end
  header["Access-Control-Expose-Headers"] = listed(policy.exposed, response_headers)
  header["Access-Control-Allow-Origin"] = request.origin
  header["Access-Control-Allow-Credentials"] = policy.credentials and "true" or nil
  if request.preflight then
    header["Access-Control-Allow-Methods"] = listed(policy.methods, asked_method)
    header["Access-Control-Allow-Headers"] = listed(policy.headers, asked_headers)
    header["Access-Control-Max-Age"] = policy.max_age
  end
end

return cors
