-- For wrk: a browser's requests. Arguments: the target, and the size of a file to upload or 0.
local text

function init(args)
  local size = tonumber(args[2])
  text = wrk.format(size > 0 and "POST" or "GET", args[1], {
    ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64; rv:128.0) Gecko/20100101 Firefox/128.0",
    ["Accept"] = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
    ["Accept-Language"] = "en-US,en;q=0.5",
    ["Accept-Encoding"] = "gzip, deflate, br",
    ["Cookie"] = "basket=" .. string.rep("5a", 32),
    ["Sec-Fetch-Mode"] = "navigate",
    ["Sec-Fetch-Site"] = "same-origin",
    ["Content-Type"] = size > 0 and "multipart/form-data; boundary=x" or nil,
  }, size > 0 and string.rep("x", size) or nil)
end

function request()
  return text
end

dofile(debug.getinfo(1, "S").source:match("@(.*/)") .. "result.lua")
