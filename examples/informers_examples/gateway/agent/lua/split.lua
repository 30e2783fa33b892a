-- Chooses among a rule's weighted backends.
local split = {}

-- Steps of the golden ratio cover [0, 1) evenly, so even short runs keep to the weights.
local STEP = (math.sqrt(5) - 1) / 2

local function turn(owner, dial)
  owner[dial] = ((owner[dial] or math.random()) + STEP) % 1
  return owner[dial]
end

local function draw(rule, dial, eligible, backend_of)
  local total = 0
  for _, share in ipairs(rule.shares) do
    total = total + (eligible(share, backend_of) and share.weight or 0)
  end
  local remaining = turn(rule, dial) * total
  for _, share in ipairs(rule.shares) do
    if eligible(share, backend_of) then
      remaining = remaining - share.weight
      if remaining < 0 then
        return share
      end
    end
  end
end

local function any()
  return true
end

local function healthy(share, backend_of)
  local backend = backend_of(share.backend)
  return backend and backend.endpoints[1]
end

-- Returns a share whose backend has endpoints, or nil and the status to answer with.
function split.choose(rule, backend_of)
  local share = rule and (rule.shares[2] and draw(rule, "declared", any) or rule.shares[1])
  if not (share and share.backend) then
    return nil, ngx.HTTP_INTERNAL_SERVER_ERROR
  end
  if not healthy(share, backend_of) then
    share = not rule.strict and draw(rule, "moved", healthy, backend_of)
  end
  if not share then
    return nil, ngx.HTTP_SERVICE_UNAVAILABLE
  end
  return share
end

-- Whether this request is among the fraction that a mirror gets.
function split.is_mirrored(mirror)
  return turn(mirror, "dial") < mirror.fraction
end

return split
