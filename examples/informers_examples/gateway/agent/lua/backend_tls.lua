-- Chooses the location that trusts a backend's CA, and the pool for its connections.
local backend_tls = {}
local trusted, pool_count
local pools, pools_taken = {}, 0

function backend_tls.load(authorities, count)
  trusted, pool_count = {}, count
  for digest in pairs(authorities or {}) do
    trusted[digest] = "@" .. digest
  end
end

-- Nothing if nginx has not loaded the backend's CA.
function backend_tls.location(backend)
  if backend.tls then
    return trusted[backend.tls.authority]
  end
  return "@plain"
end

-- A pool is never handed on, since its connections were verified for its first holder.
local function pool_of(tls)
  local holder = tls.policy .. " " .. tls.hostname .. " " .. tls.authority
  if not pools[holder] and pools_taken < pool_count then
    pools_taken = pools_taken + 1
    pools[holder] = "pool_" .. pools_taken
  end
  return pools[holder] or "unpooled"
end

function backend_tls.prepare(backend)
  if backend.tls then
    ngx.var.gateway_pool = pool_of(backend.tls)
    ngx.var.gateway_server_name = backend.tls.hostname
  end
end

return backend_tls
