-- Runs first in each state. It closes the sandbox, and returns the loop over a run of frames.
-- What it needs later is kept in locals, since a game may replace any global.
local native = ...
local error, pairs, rawget, rawset, select, tostring, type = error, pairs, rawget, rawset, select, tostring, type
local concat, math_type, unpack = table.concat, math.type, string.unpack

dofile, loadfile = nil, nil

-- Lua does not verify bytecode.
local load_any = load
function load(chunk, name, _, ...)
  return load_any(chunk, name, "t", ...)
end

local output = native.output
function print(...)
  local words = { ... }
  for i = 1, select("#", ...) do
    words[i] = tostring(words[i])
  end
  output(concat(words, "\t"))
end

-- Lua would seed from the clock, both now and when given no argument.
local randomseed = math.randomseed
randomseed(0)
function math.randomseed(seed, ...)
  return randomseed(seed or 0, ...)
end

-- No hook can interrupt a finalizer, so objects are never marked as having one.
local set_any_metatable = setmetatable
function setmetatable(object, metatable)
  if type(metatable) ~= "table" or rawget(metatable, "__gc") == nil then
    return set_any_metatable(object, metatable)
  end
  local finalizer = rawget(metatable, "__gc")
  rawset(metatable, "__gc", nil)
  set_any_metatable(object, metatable)
  rawset(metatable, "__gc", finalizer)
  return object
end

-- Nor can one interrupt the handler of an error that the hook itself raised.
local any_xpcall, stopped = xpcall, native.stopped
function xpcall(body, handler, ...)
  return any_xpcall(body, function(problem)
    if stopped() then
      return problem
    end
    return handler(problem)
  end, ...)
end

-- Each coroutine has its own hook, so the meter must know which one is running.
local within, create, status = native.within, coroutine.create, coroutine.status
local resume, close = coroutine.resume, coroutine.close
function coroutine.resume(thread, ...)
  return within(resume, thread, ...)
end
function coroutine.close(thread)
  return within(close, thread)
end
local function unwrap(thread, ok, ...)
  if ok then
    return ...
  end
  local problem = ...
  if status(thread) == "dead" then
    local closed, latest = within(close, thread)
    problem = not closed and latest or problem
  end
  error(problem, 2)
end
function coroutine.wrap(body)
  local thread = create(body)
  return function(...)
    return unwrap(thread, within(resume, thread, ...))
  end
end

local loaded, preload, script = { _G = _G }, {}, native.script
package = { loaded = loaded, preload = preload, path = "", cpath = "" }
for _, name in pairs({ "coroutine", "math", "package", "string", "table", "utf8" }) do
  loaded[name] = _G[name]
end
function require(name)
  if not loaded[name] then
    local chunk, path = preload[name], ":preload:"
    if not chunk then
      chunk, path = script(name)
    end
    if not chunk then
      error("module '" .. name .. "' is not among the game's scripts", 2)
    end
    local module = chunk(name, path)
    if module ~= nil then
      loaded[name] = module
    elseif loaded[name] == nil then
      loaded[name] = true
    end
  end
  return loaded[name]
end

local function skip() end
local function wants(trace, level)
  return level <= trace.level and level > 0
end
local silent = { level = 0, wants = wants, note = skip, draw = skip, facts = skip }
local recording = { level = 1, wants = wants, note = native.note, draw = native.draw, facts = native.facts }
local open_frame, violate = native.open_frame, native.violate

return function(violations, step, outcome)
  local at, seats = 0, 0

  local function found(seat, rule)
    if math_type(seat) ~= "integer" or seat < 0 or seat >= seats or type(rule) ~= "string" then
      error("`violations` must call found(seat, rule) with a seat from 0 to " .. seats - 1 .. " and a string", 2)
    end
    violate(at, seat, rule)
  end

  local function run(state, seat_count, frames, first, level)
    local trace = level > 0 and recording or silent
    local position, size, number = 1, #frames, first - 1
    at, seats, trace.level = number, seat_count, level
    local ended = outcome(state)
    while position <= size and not ended do
      local frame
      frame, position = unpack("<s4", frames, position)
      number = number + 1
      at = number
      if violations then
        violations(state, frame, found)
      end
      if level > 0 then
        open_frame(number, frame)
      end
      step(state, frame, trace)
      ended = outcome(state)
    end
    return number - first + 1, ended
  end

  return run, function()
    return at
  end
end
