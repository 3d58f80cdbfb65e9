-- A game that misbehaves on request. Healthy, it sums the bytes of its frames and ends in a draw at
-- frame 300.
--
-- A fault is chosen by the setup's mode, and then comes at frame 50, or by a frame's first byte:
--
--   error 251, loop 252, memory 253, pairs 254
--
-- With the mode "start_" and one of those names it comes at the start. The mode "refuse" is refused.

local FAULT_FRAME <const> = 50
local LAST_FRAME <const> = 300

local faults = {}
local BY_BYTE <const> = { [251] = "error", [252] = "loop", [253] = "memory", [254] = "pairs" }

function faults.error()
  error("the dragon has no lair")
end

function faults.loop()
  while true do end
end

function faults.memory()
  local hoard = {}
  while true do
    hoard[#hoard + 1] = ("gold"):rep(256):rep(64)
  end
end

function faults.pairs(state)
  local loot = {}
  for i = 1, 40 do
    loot["item" .. i] = i
  end
  for _, worth in pairs(loot) do
    state.sum = (state.sum * 31 + worth) & 0xffffffff
  end
end

local function commit(name, state)
  if faults[name] then
    print("about to commit", name)
    faults[name](state)
  end
end

local game = { spec = "fact sum more 0" }

function game.start(setup)
  if setup.mode == "refuse" then
    return nil, "this mode is not played here"
  end
  local state = { frame = 0, sum = 0, mode = setup.mode, seats = #setup.seats }
  commit(setup.mode:match("^start_(.*)"), state)
  return state
end

function game.step(state, frame, trace)
  state.frame = state.frame + 1
  for i = 1, #frame do
    state.sum = state.sum + frame:byte(i)
  end
  commit(state.frame == FAULT_FRAME and faults[state.mode] and state.mode or BY_BYTE[frame:byte(1)], state)
  trace:note(1, "sum", state.sum)
end

function game.digest(state)
  return string.pack("<i8i8", state.frame, state.sum)
end

function game.facts(state)
  return state.sum
end

function game.outcome(state)
  if state.frame < LAST_FRAME then
    return nil
  end
  local outcome = {}
  for i = 1, state.seats do
    outcome[i] = { result = "draw" }
  end
  return outcome
end

return game
