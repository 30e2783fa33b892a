-- Sends copies of a request in the background, so that a slow mirror delays no client.
-- Each goes through a server of our own, which then treats the mirror like any other backend.
local counts = require("counts")
local split = require("split")

local mirrors = { SECONDS = 10 }
local SOCKET = "unix:mirror.sock"
local BACKEND_HEADER = "gateway-mirror-backend"
local LARGEST_BODY = 2 ^ 20
local MOST_COPIES, MOST_FOR_A_BACKEND, MOST_BYTES = 512, 64, 32 * 2 ^ 20
local USUALLY_EMPTY = { GET = true, HEAD = true, OPTIONS = true, DELETE = true }
local NOT_COPIED = {
  [BACKEND_HEADER] = true,
  ["connection"] = true,
  ["content-length"] = true,
  ["expect"] = true,
  ["upgrade"] = true,
}
local copies, bytes, copies_for = 0, 0, {}

local function account(backend, size, sign)
  local count = (copies_for[backend] or 0) + sign
  copies_for[backend] = count > 0 and count or nil
  copies, bytes = copies + sign, bytes + sign * size
end

-- Nothing if the body is too large to hold, or might turn out to be.
local function read_body()
  local length = tonumber(ngx.var.http_content_length)
  if not length then
    local empty = ngx.req.http_version() < 2 or USUALLY_EMPTY[ngx.req.get_method()]
    return empty and not ngx.var.http_transfer_encoding and ""
  elseif length > LARGEST_BODY then
    return nil
  end
  ngx.req.read_body()
  local path = ngx.req.get_body_file()
  if not path then
    return ngx.req.get_body_data() or ""
  end
  local file = assert(io.open(path, "rb"))
  local body = file:read("*a")
  file:close()
  return body
end

local function head_of(target, body)
  local lines = { ngx.req.get_method() .. " " .. target .. " HTTP/1.1", "Connection: close" }
  for name, values in pairs(ngx.req.get_headers(0, true)) do
    if not NOT_COPIED[name:lower()] then
      for _, value in ipairs(type(values) == "table" and values or { values }) do
        lines[#lines + 1] = name .. ": " .. value
      end
    end
  end
  if ngx.var.http_content_length then
    lines[#lines + 1] = "Content-Length: " .. #body
  end
  return table.concat(lines, "\r\n")
end

local function deliver(_, backend, head, body)
  local socket = ngx.socket.tcp()
  socket:settimeout(2000 * mirrors.SECONDS)
  local message = { head, "\r\n", BACKEND_HEADER, ": ", backend, "\r\n\r\n", body }
  if socket:connect(SOCKET) and socket:send(message) then
    repeat
      local discarded = socket:receiveany(16384)
    until not discarded
  else
    counts.drop_mirror()
  end
  socket:close()
  account(backend, #body, -1)
end

local function start(backend, head, body)
  local has_room = copies < MOST_COPIES
    and (copies_for[backend] or 0) < MOST_FOR_A_BACKEND
    and bytes + #body <= MOST_BYTES
  if has_room and ngx.timer.at(0, deliver, backend, head, body) then
    account(backend, #body, 1)
    return true
  end
end

function mirrors.send(wanted, target)
  local head, body
  for _, mirror in ipairs(wanted) do
    if split.is_mirrored(mirror) then
      body = body or read_body()
      head = head or body and head_of(target, body)
      if not (body and start(mirror.backend, head, body)) then
        counts.drop_mirror()
      end
    end
  end
end

-- On our own server: the name of the backend that this copy is for.
function mirrors.take_backend()
  local name = ngx.req.get_headers(0)[BACKEND_HEADER]
  ngx.req.clear_header(BACKEND_HEADER)
  return name
end

return mirrors
