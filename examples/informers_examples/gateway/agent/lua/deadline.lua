-- A rule's timeout. nginx limits only each wait, so the whole is checked whenever one ends.
local nginx_balancer = require("ngx.balancer")

local deadline = {}
local CONNECT_SECONDS = 2
local LONGEST_WAIT = 20 * 24 * 3600 -- nginx counts milliseconds in 31 bits
local CLOCK_SLACK = 0.002
local BUSY = -3 -- tells nginx that there is no endpoint left to try

function deadline.start(request, seconds)
  request.deadline = seconds > 0 and ngx.req.start_time() + seconds or math.huge
end

local function passed(request)
  return ngx.now() + CLOCK_SLACK >= request.deadline
end

-- Returns false if the time is up, and nginx has been told to try no further endpoint.
function deadline.limit_attempt(request)
  if passed(request) then
    ngx.exit(BUSY)
    return false
  end
  local left = math.min(request.deadline - ngx.now(), LONGEST_WAIT)
  return assert(nginx_balancer.set_timeouts(math.min(left, CONNECT_SECONDS), left, left))
end

function deadline.check_headers(request)
  if passed(request) then
    for name in pairs(ngx.resp.get_headers(0)) do
      ngx.header[name] = nil
    end
    ngx.status, request.timed_out = ngx.HTTP_GATEWAY_TIMEOUT, true
    ngx.header["Content-Length"] = 0
  end
end

function deadline.check_body(request)
  if request.timed_out then
    ngx.arg[1] = nil
  elseif ngx.now() > request.deadline then
    return ngx.ERROR -- the status has been sent, so only a cut connection can say it
  end
end

return deadline
