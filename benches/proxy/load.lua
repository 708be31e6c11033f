-- wrk script: rotates over the targets in a file, as 2,000 visitors.
-- Arguments: the file, and the Accept-Encoding to send.
local VISITORS = 2000
local REQUESTS = 20011

---@type string[]
local requests = {}
local turn = 0

---@param args string[]
function init(args)
  ---@type string[]
  local targets = {}
  for target in io.lines(args[1]) do
    targets[#targets + 1] = target
  end
  math.randomseed(1)
  for number = 1, REQUESTS do
    local visitor = math.random(VISITORS)
    requests[number] = wrk.format("GET", targets[number % #targets + 1], {
      ["Host"] = "site.test",
      ["User-Agent"] = "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130." .. visitor,
      ["Accept"] = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
      ["Accept-Language"] = "en-US,en;q=0.5",
      ["Accept-Encoding"] = args[2],
    })
  end
end

---@return string
function request()
  turn = turn % REQUESTS + 1
  return requests[turn]
end

---@param summary {requests: integer, bytes: integer, errors: table<string, integer>}
---@param latency {percentile: fun(self: table, percent: number): integer}
function done(summary, latency)
  local errors = 0
  for _, count in pairs(summary.errors) do
    errors = errors + count
  end
  print(string.format("result %d %d %d %d", summary.requests, summary.bytes, latency:percentile(99), errors))
end
