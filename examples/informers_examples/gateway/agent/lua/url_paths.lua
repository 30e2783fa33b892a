-- Percent-encoding, and the new path of a redirect or a rewrite.
local url_paths = {}

function url_paths.decoded(path)
  return (path:gsub("%%(%x%x)", function(hex)
    return string.char(tonumber(hex, 16))
  end))
end

local function encoded(path)
  return (path:gsub("[^%w/._~!$&'()*+,;=:@-]", function(character)
    return ("%%%02X"):format(character:byte())
  end))
end

-- What follows the prefix keeps its spelling, unless dot segments could lead out of the new one.
local function rest_after(prefix)
  local sent = ngx.var.request_uri:match("^[^?#]*")
  local rest = sent:sub(#prefix + 1)
  local as_matched = url_paths.decoded(sent:sub(1, #prefix)) == prefix and (rest .. "/"):find("^/")
  if as_matched and not (url_paths.decoded(rest) .. "/"):find("/%.%.?/") then
    return rest
  end
  return encoded(ngx.var.uri:sub(#prefix + 1))
end

-- The request's path and query after `change`, which may have a `full_path` or a `prefix`.
function url_paths.target(change, matched_prefix)
  local var = ngx.var
  local path = change.full_path
  if change.prefix then
    path = change.prefix:gsub("/$", "") .. rest_after(matched_prefix)
  end
  if not path then
    return var.request_uri
  end
  return (path == "" and "/" or path) .. var.is_args .. (var.args or "")
end

return url_paths
