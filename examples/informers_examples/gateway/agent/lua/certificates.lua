-- Presents the one of a listener's certificates that fits the SNI name best.
local ssl = require("ngx.ssl")
local hostnames = require("hostnames")

local certificates = {}

function certificates.server_name()
  return (ssl.server_name() or ""):lower()
end

local function best(offered, server_name)
  if not offered.by_name then
    local by_name = { [""] = offered[1] }
    for _, certificate in ipairs(offered) do
      for _, name in ipairs(certificate.names) do
        by_name[name] = by_name[name] or certificate
      end
    end
    offered.by_name = by_name
  end
  return hostnames.best(offered.by_name, server_name)
end

function certificates.present(offered, server_name)
  local certificate = best(offered, server_name)
  certificate.parsed_chain = certificate.parsed_chain or ssl.parse_pem_cert(certificate.chain)
  certificate.parsed_key = certificate.parsed_key or ssl.parse_pem_priv_key(certificate.key)
  local presented = certificate.parsed_chain
    and certificate.parsed_key
    and ssl.clear_certs()
    and ssl.set_cert(certificate.parsed_chain)
    and ssl.set_priv_key(certificate.parsed_key)
  if not presented then
    ngx.log(ngx.ERR, "OpenSSL refuses the certificate for ", table.concat(certificate.names, ", "))
  end
  return presented
end

return certificates
