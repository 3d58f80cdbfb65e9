-- Plays a battle as two clients would, and prints the record that their battle server would write.
--
--   lua5.4 client.lua GAME BUILD [SEED] > battle.jsonl

package.path = (arg[0]:match("^.*[/\\]") or "") .. "?.lua;" .. package.path
local arbiter, game = require("arbiter"), require("game")

local INTERVAL <const> = 30
local name, build, seed = arg[1], arg[2], arg[3] or "12345678901234567890"
if not build then
  io.stderr:write("usage: lua5.4 client.lua GAME BUILD [SEED]\n")
  os.exit(2)
end

local function emit(format, ...)
  print(format:format(...))
end

local function hex(bytes)
  return (bytes:gsub(".", function(c) return ("%02x"):format(c:byte()) end))
end

local function quoted(text)
  return '"' .. text:gsub('[%c"\\]', function(c) return ("\\u%04x"):format(c:byte()) end) .. '"'
end

local function emit_report(seat, report)
  emit('{"report":{"seat":%d,"frame":%d,"digest":"%s","facts":[%s],"frames_crc":%d}}',
    seat, report.frame, hex(report.digest), table.concat(report.facts, ","), report.frames_crc)
end

local function emit_claim(seat, claim)
  local seats = {}
  for i, part in ipairs(claim.outcome) do
    local values = {}
    for key, value in pairs(part.values or {}) do
      values[#values + 1] = ("%s:%d"):format(quoted(key), value)
    end
    table.sort(values)
    seats[i] = ('{"result":"%s","rank":%d,"values":{%s}}'):format(part.result, part.rank or 0, table.concat(values, ","))
  end
  emit('{"claim":{"seat":%d,"frame":%d,"final_digest":"%s","outcome":{"seats":[%s]}}}',
    seat, claim.frame, hex(claim.final_digest), table.concat(seats, ","))
end

local players = { { id = "ann", team = 0 }, { id = "bob", team = 1 } }
local seats, clients = {}, {}
for i, player in ipairs(players) do
  local setup = {
    build = build, mode = "", seed = arbiter.seed(seed), frame_us = 33333, config = "", seats = players,
    viewpoint = i - 1,
  }
  seats[i] = ('{"player_id":%s,"team":%d}'):format(quoted(player.id), player.team)
  clients[i] = { state = assert(game.start(setup)), reporter = arbiter.reporter(game, i - 1, INTERVAL) }
end

emit('{"arbiter_record":1}')
emit('{"setup":{"battle_id":%s,"game":%s,"build":%s,"seed":"%s","frame_us":33333,"report_interval":%d,"seats":[%s]}}',
  quoted(("%s-%s-%s"):format(name, build, seed)), quoted(name), quoted(build), seed, INTERVAL, table.concat(seats, ","))
for i, client in ipairs(clients) do
  emit_report(i - 1, client.reporter:report(client.state))
end

-- Stands in for the players' hands, which are no part of the battle's own stream.
local hands = arbiter.cosmetic_rng(arbiter.seed(seed))
while not game.outcome(clients[1].state) do
  local frame = ""
  for _ = 1, #players do
    frame = frame .. string.char(hands:chance(80) and 1 or hands:range(0, 2))
  end
  emit('{"frames":{"first":%d,"frames":["%s"]}}', clients[1].reporter.frame + 1, hex(frame))
  for i, client in ipairs(clients) do
    local report = client.reporter:step(client.state, frame)
    if report then
      emit_report(i - 1, report)
    end
  end
end

for i, client in ipairs(clients) do
  emit_claim(i - 1, client.reporter:claim(client.state))
end
emit('{"end":{}}')
