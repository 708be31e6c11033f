-- wrk script: rotates over the targets in a file, as 2,000 visitors who each click from one to the next.
-- Arguments: the file, and the Accept-Encoding to send.
local VISITORS = 2000
local REQUESTS = 20011

-- On the first round each visitor arrives from outside. On later ones, they go on from their last page.
---@type string[][]
local rounds = { {}, {} }
local round = 1
local turn = 0

---@param args string[]
function init(args)
  ---@type string[]
  local targets = {}
  for target in io.lines(args[1]) do
    targets[#targets + 1] = target
  end
  -- Each run has visitors of its own, or the proxy would take them for several people at one address.
  local browser = "Mozilla/5.0 (X11; Linux x86_64; rv:130.0) Gecko/20100101 Firefox/130." .. os.time()
  ---@type table<integer, string>
  local referrers = {}
  for _, requests in ipairs(rounds) do
    math.randomseed(1)
    for number = 1, REQUESTS do
      local visitor = math.random(VISITORS)
      local target = targets[number % #targets + 1]
      requests[number] = wrk.format("GET", target, {
        ["Host"] = "site.test",
        ["User-Agent"] = browser .. "." .. visitor,
        ["Accept"] = "text/html,application/xhtml+xml,application/xml;q=0.9,*/*;q=0.8",
        ["Accept-Language"] = "en-US,en;q=0.5",
        ["Accept-Encoding"] = args[2],
        ["Referer"] = referrers[visitor],
      })
      referrers[visitor] = "http://site.test" .. target
    end
  end
end

---@return string
function request()
  if turn == REQUESTS then
    round = 2
  end
  turn = turn % REQUESTS + 1
  return rounds[round][turn]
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
