-- The baseline for the Lua host: the same game and the same work, in the stock interpreter.
--
--   lua5.4 bench.lua GAME_FOLDER FRAMES_FILE SEATS SEED REPEATS
--
-- Plays the file's run of frames REPEATS times, each to its end or its outcome, and prints the CPU
-- seconds and the number of frames stepped. Starting a battle is not timed.

local folder, path, seat_count, seed, repeats = ...
assert(repeats, "usage: lua5.4 bench.lua GAME_FOLDER FRAMES_FILE SEATS SEED REPEATS")
package.path = folder .. "/?.lua"
local arbiter, game = require("arbiter"), require("game")

local INTERVAL <const> = 30
local frames = assert(io.open(path, "rb")):read("a")
local seats = {}
for i = 1, tonumber(seat_count) do
  seats[i] = { id = "player-" .. i, team = i - 1 }
end
local setup = { build = "", mode = "", seed = arbiter.seed(seed), frame_us = 33333, config = "", seats = seats }

local unpack, violations, step, outcome = string.unpack, game.violations, game.step, game.outcome
local trace = arbiter.trace(arbiter.OFF)
local function found() end

local function play(state)
  local position, size, stepped, ended = 1, #frames, 0, outcome(state)
  while position <= size and not ended do
    local frame
    frame, position = unpack("<s4", frames, position)
    violations(state, frame, found)
    step(state, frame, trace)
    stepped, ended = stepped + 1, outcome(state)
    if stepped % INTERVAL == 0 or ended or position > size then
      game.digest(state)
      for seat = 0, #seats - 1 do
        game.facts(state, seat)
      end
    end
  end
  return stepped
end

local seconds, stepped = 0, 0
for _ = 1, tonumber(repeats) do
  local state = assert(game.start(setup))
  local began = os.clock()
  stepped = stepped + play(state)
  seconds = seconds + os.clock() - began
end
print(("%.6f %d"):format(seconds, stepped))
