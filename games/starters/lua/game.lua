-- Brawl: each fighter strikes the next one who is standing, or heals, until one is left.
--
-- A frame holds a byte for each seat: 0 waits, 1 strikes, 2 heals and 3 leaves.
-- Seats count from 0, so seat `s` is at index `s + 1` of a list.

local arbiter = require("arbiter")

local FULL_HP <const> = 100
local TIME_LIMIT_FRAMES <const> = 9000

local game = {}

game.spec = [[
  fact hp more 0
  fact cooldown less 1
  fact score more 0
  value score more 0
  entry fighter seat hp cooldown score
  covers_outcome
]]

function game.start(setup)
  if #setup.seats < 2 then
    return nil, "brawl needs at least 2 seats"
  end
  local fighters = {}
  for i = 1, #setup.seats do
    fighters[i] = { hp = FULL_HP, cooldown = 0, score = 0 }
  end
  return { frame = 0, rng = arbiter.battle_rng(setup.seed), fighters = fighters }
end

local function next_standing(fighters, index)
  for step = 1, #fighters - 1 do
    local other = fighters[(index - 1 + step) % #fighters + 1]
    if other.hp > 0 then
      return other
    end
  end
end

local function act(state, index, input, trace)
  local me = state.fighters[index]
  if me.cooldown > 0 then
    me.cooldown = me.cooldown - 1
  end
  if me.hp == 0 then
    return
  elseif input == 1 and me.cooldown == 0 then
    local target = next_standing(state.fighters, index)
    if target then
      local damage = math.min(state.rng:range(1, 6, "strike", trace), target.hp)
      target.hp = target.hp - damage
      me.score, me.cooldown = me.score + damage, 10
    end
  elseif input == 2 and me.cooldown == 0 then
    me.hp, me.cooldown = math.min(me.hp + state.rng:range(1, 3, "heal", trace), FULL_HP), 20
  elseif input == 3 then
    me.hp = 0
  end
end

function game.facts(state, seat)
  local fighter = state.fighters[seat + 1]
  return fighter.hp, fighter.cooldown, fighter.score
end

function game.step(state, frame, trace)
  local seats, tracing = #state.fighters, trace:wants(arbiter.SYNC)
  if tracing then
    for seat = 0, seats - 1 do
      trace:facts(seat, game.facts(state, seat))
    end
  end
  state.frame = state.frame + 1
  for index = 1, seats do
    act(state, index, frame:byte(index) or 0, trace)
  end
  if tracing then
    for seat = 0, seats - 1 do
      trace:note(arbiter.SYNC, "fighter", seat, game.facts(state, seat))
    end
  end
end

-- The whole state, which is both digested and saved.
local function words(state)
  local list = { state.frame, state.rng.state }
  for i, fighter in ipairs(state.fighters) do
    list[3 * i], list[3 * i + 1], list[3 * i + 2] = fighter.hp, fighter.cooldown, fighter.score
  end
  return list
end

function game.digest(state)
  return arbiter.hasher():add(words(state)):finish()
end

local function count(fighters, at_least)
  local found = 0
  for i = 1, #fighters do
    if fighters[i].hp >= at_least then
      found = found + 1
    end
  end
  return found
end

function game.outcome(state)
  local fighters = state.fighters
  if count(fighters, 1) > 1 and state.frame < TIME_LIMIT_FRAMES then
    return nil
  end
  local outcome = {}
  for i, fighter in ipairs(fighters) do
    local rank = count(fighters, fighter.hp + 1) + 1
    local result = rank > 1 and "loss" or count(fighters, fighter.hp) == 1 and "win" or "draw"
    outcome[i] = { result = result, rank = rank, values = { score = fighter.score } }
  end
  return outcome
end

function game.violations(state, frame, found)
  for index = 1, #state.fighters do
    if (frame:byte(index) or 0) > 3 then
      found(index - 1, "an unknown action")
    end
  end
end

function game.save(state)
  local list = words(state)
  return string.pack("<" .. ("i8"):rep(#list), table.unpack(list))
end

function game.load(_, saved)
  if #saved < 16 then
    return nil, "the saved state is cut short"
  end
  local frame, rng = string.unpack("<i8i8", saved)
  local fighters = {}
  for position = 17, #saved - 23, 24 do
    local hp, cooldown, score = string.unpack("<i8i8i8", saved, position)
    fighters[#fighters + 1] = { hp = hp, cooldown = cooldown, score = score }
  end
  return { frame = frame, rng = arbiter.battle_rng(rng), fighters = fighters }
end

return game
