-- For wrk: 600-byte Stripe-like callbacks with distinct ids. Arguments: keep or close; the
-- pause between one connection's requests in milliseconds; and, if given, a query. With one, each
-- request also has a path of its own.
local count, before, after, query = 0, nil, nil, nil

function init(args)
  local id = "evt_############"
  local body = '{"id":"' .. id .. '","object":"event","created":' .. os.time() ..
    ',"type":"payment_intent.succeeded","livemode":true,"data":{"object":{"id":"pi_1",' ..
    '"amount":1999,"currency":"usd","customer":"cus_1","status":"succeeded","description":"'
  body = body .. string.rep("x", 600 - #body - 4) .. '"}}}'
  before, after = wrk.format("POST", "/pay/notify", {
    ["Content-Type"] = "application/json",
    ["Stripe-Signature"] = "t=" .. os.time() .. ",v1=" .. string.rep("5a", 32),
    ["Connection"] = args[1] == "close" and "close" or nil,
  }, body):match("^(.*evt_)#+(.*)$")
  query = args[3]
  count = os.time() % 1000 * 1e9
  local pause_ms = tonumber(args[2])
  if pause_ms > 0 then
    delay = function() return pause_ms end
  end
end

function request()
  count = count + 1
  local id = string.format("%012.0f", count)
  return (query and before:gsub("notify", id .. "?" .. query, 1) or before) .. id .. after
end

dofile(debug.getinfo(1, "S").source:match("@(.*/)") .. "result.lua")
