-- Prints a file of test vectors with each result worked out anew by the Lua module.
--
--   lua5.4 vectors.lua sdk/lua/arbiter.lua sim-core/vectors.txt

local module, path = ...
local arbiter = dofile(module)
local fx, vec, angle = arbiter.fx, arbiter.vec, arbiter.angle

local function hex(bytes)
  return (bytes:gsub(".", function(c) return ("%02x"):format(c:byte()) end))
end

local function traced(write)
  return function(...)
    local trace = arbiter.trace(arbiter.DEBUG)
    write(trace, ...)
    return hex(trace:bytes())
  end
end

local function draws(new)
  return function(seed, low, high)
    local rng = new(seed)
    return rng:range(low, high), rng:range(low, high), rng:range(low, high), rng:range(low, high)
  end
end

local operations = {
  from_int = fx.from_int, floor = fx.floor, abs = fx.abs, neg = fx.neg, sqrt = fx.sqrt, squared = fx.squared,
  add = fx.add, sub = fx.sub, mul = fx.mul, div = fx.div, ratio = fx.ratio,
  vec_add = vec.add, vec_sub = vec.sub, scale = vec.scale, dot = vec.dot, length = vec.length,
  length_squared = vec.length_squared, with_length = vec.with_length, angle = vec.angle,
  sin = angle.sin, cos = angle.cos, direction = angle.direction,
  battle = draws(arbiter.battle_rng),
  cosmetic = draws(arbiter.cosmetic_rng),
  chance = function(seed, percent)
    local battle, cosmetic = arbiter.battle_rng(seed), arbiter.cosmetic_rng(seed)
    return battle:chance(percent) and 1 or 0, cosmetic:chance(percent) and 1 or 0
  end,
  bits = function(seed) return arbiter.cosmetic_rng(seed):bits() end,
  digest = function(...) return hex(arbiter.hasher():add({ ... }):finish()) end,
  note = traced(function(trace, level, ...) trace:note(level, "key", ...) end),
  draw = traced(function(trace, ...) trace:draw("key", ...) end),
  facts = traced(function(trace, ...) trace:facts(...) end),
  frame = traced(function(trace, number, ...) trace:frame(number, string.char(...)) end),
}

for line in io.lines(path) do
  local question = line:match("^([^#].*) = ")
  if question then
    local arguments = {}
    for word in question:gmatch(" (%S+)") do
      arguments[#arguments + 1] = tonumber(word)
    end
    line = question .. " = " .. table.concat({ operations[question:match("%S+")](table.unpack(arguments)) }, " ")
  end
  print(line)
end
