-- What the agent asks of nginx, over a Unix socket.
local configuration = require("configuration")

local control = {}
local workers = ngx.shared.workers

-- A worker is listed for as long as it accepts connections: nginx fires timers early at a reload.
function control.announce_worker(generation)
  local key = generation .. " " .. ngx.worker.id()
  workers:set(key, true)
  ngx.timer.every(3600, function(retiring)
    if retiring then
      workers:delete(key)
    end
  end)
end

function control.list_workers()
  ngx.print(table.concat(workers:get_keys(0), "\n"))
end

local function answer(stored, problem)
  if not stored then
    ngx.status = ngx.HTTP_INSUFFICIENT_STORAGE
    ngx.print(problem)
  end
end

function control.receive()
  ngx.req.read_body()
  answer(configuration.publish(ngx.var.arg_generation, ngx.var.arg_epoch, ngx.req.get_body_data()))
end

function control.receive_backends()
  ngx.req.read_body()
  answer(configuration.publish_backends(ngx.var.arg_epoch, ngx.req.get_body_data()))
end

return control
