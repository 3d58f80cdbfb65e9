-- What runs alike in a Lua game's clients and in the arbiter's shadow: fixed-point maths, the random
-- streams, the digest, the trace and the client's reporter. Pure Lua 5.4 with 64-bit integers.
-- Every result equals sim-core's, bit for bit.

local pack, byte = string.pack, string.byte
local fmod, ult, select, setmetatable = math.fmod, math.ult, select, setmetatable

local arbiter = {}

local function class(methods)
  methods.__index = methods
  return methods
end

-- Fixed-point numbers: integers that count 65536ths, and wrap at 32 bits.

local function wrap(bits)
  return ((bits + 0x80000000) & 0xffffffff) - 0x80000000
end

-- Lua's own division rounds down.
local function toward_zero(a, b)
  return (a - fmod(a, b)) // b
end

-- The float is only a first guess, so its rounding cannot reach the result. `n` is unsigned.
local function isqrt(n)
  local root = math.floor(math.sqrt(n < 0 and n + 2.0 ^ 64 or n))
  while ult(n, root * root) do
    root = root - 1
  end
  while not ult(n, (root + 1) * (root + 1)) do
    root = root + 1
  end
  return root
end

local fx = { ONE = 65536 }
arbiter.fx = fx

function fx.from_int(value) return wrap(value << 16) end
function fx.floor(a) return a // 65536 end
function fx.add(a, b) return wrap(a + b) end
function fx.sub(a, b) return wrap(a - b) end
function fx.neg(a) return wrap(-a) end
function fx.abs(a) return wrap(a < 0 and -a or a) end
function fx.mul(a, b) return wrap(a * b // 65536) end
function fx.div(a, b) return b == 0 and 0 or wrap(toward_zero(a << 16, b)) end
function fx.sqrt(a) return a < 0 and 0 or isqrt(a << 16) end
function fx.squared(a) return a * a end
fx.ratio = fx.div

-- Vectors: two fixed-point numbers, passed and returned apart so that nothing is allocated.

local vec = {}
arbiter.vec = vec

function vec.add(ax, ay, bx, by) return wrap(ax + bx), wrap(ay + by) end
function vec.sub(ax, ay, bx, by) return wrap(ax - bx), wrap(ay - by) end
function vec.scale(x, y, factor) return fx.mul(x, factor), fx.mul(y, factor) end
function vec.dot(ax, ay, bx, by) return wrap(ax * bx // 65536 + ay * by // 65536) end
function vec.length_squared(x, y) return x * x + y * y end
function vec.length(x, y) return wrap(isqrt(x * x + y * y)) end

function vec.with_length(x, y, length)
  local own = math.max(isqrt(x * x + y * y), 1)
  return wrap(toward_zero(x * length, own)), wrap(toward_zero(y * length, own))
end

function vec.angle(x, y)
  local across, up = math.abs(x), math.abs(y)
  local t = (math.min(across, up) << 16) // math.max(across, up, 1)
  local octant = (t >> 3) + (((t * (65536 - t)) >> 16) * (2552 + ((692 * t) >> 16)) >> 16)
  local quadrant = up > across and 16384 - octant or octant
  local half = x < 0 and 32768 - quadrant or quadrant
  return (y < 0 and -half or half) & 0xffff
end

-- Angles: 65536ths of a turn, anticlockwise. Any integer is taken modulo a turn.

local angle = { QUARTER = 16384 }
arbiter.angle = angle

function angle.sin(a)
  local t = math.min(a & 0x7fff, 32768 - (a & 0x7fff)) << 2
  local t2 = t * t >> 16
  local sine = t * (102907 - (t2 * (42055 - (t2 * 4684 >> 16)) >> 16)) >> 16
  return a & 0x8000 == 0 and sine or -sine
end

function angle.cos(a) return angle.sin(a + 16384) end
function angle.direction(a) return angle.cos(a), angle.sin(a) end

-- The random streams: SplitMix64. `state` is the whole state.

local GOLDEN <const> = 0x9e3779b97f4a7c15

local function mix(z)
  z = (z ~ (z >> 30)) * 0xbf58476d1ce4e5b9
  z = (z ~ (z >> 27)) * 0x94d049bb133111eb
  return z ~ (z >> 31)
end

local function bits(rng)
  rng.state = rng.state + GOLDEN
  return mix(rng.state)
end

local function range(rng, low, high)
  return low + ((bits(rng) >> 32) * (high > low and high - low + 1 or 1) >> 32)
end

local function exact(seed)
  return math.type(seed) == "integer" and seed or error("a seed must be an integer: see arbiter.seed", 3)
end

-- The seed that a decimal string means. `tonumber` would round those from 2^63 up.
function arbiter.seed(decimal)
  local seed = 0
  for digit in assert(decimal:match("^%d+$"), "a seed is written in decimal digits"):gmatch(".") do
    local fits = ult(seed, 1844674407370955161) or seed == 1844674407370955161 and byte(digit) <= byte("5")
    assert(fits, "a seed must be below 2^64")
    seed = seed * 10 + tonumber(digit)
  end
  return seed
end

local BattleRng = class({})

-- Starts from the setup's seed, or resumes from a saved `state`.
function arbiter.battle_rng(seed)
  return setmetatable({ state = exact(seed) }, BattleRng)
end

function BattleRng:range(low, high, site, trace)
  local value = range(self, low, high)
  if trace then
    trace:draw(site, low, high, value)
  end
  return value
end

function BattleRng:chance(percent, site, trace)
  return self:range(0, 99, site, trace) < percent
end

local CosmeticRng = class({ bits = bits, range = range })

function arbiter.cosmetic_rng(seed)
  return setmetatable({ state = mix(~exact(seed)) }, CosmeticRng)
end

function CosmeticRng:chance(percent)
  return range(self, 0, 99) < percent
end

-- The digest: 8 bytes, of a sequence of integers.

local Hasher = class({})

function arbiter.hasher()
  return setmetatable({ state = GOLDEN }, Hasher)
end

function Hasher:add(list)
  local h = self.state
  for i = 1, #list do
    h = (h ~ list[i]) * GOLDEN
    h = h ~ (h >> 32)
  end
  self.state = h
  return self
end

function Hasher:finish()
  return pack("<i8", mix(self.state))
end

-- CRC-32 of `bytes`, continuing from `crc`. A shadow never needs the table, so it is made late.
local crc_table
function arbiter.crc32(bytes, crc)
  if not crc_table then
    crc_table = {}
    for n = 0, 255 do
      local c = n
      for _ = 1, 8 do
        c = (c >> 1) ~ (0xedb88320 * (c & 1))
      end
      crc_table[n] = c
    end
  end
  crc = (crc or 0) ~ 0xffffffff
  for i = 1, #bytes do
    crc = crc_table[(crc ~ byte(bytes, i)) & 0xff] ~ (crc >> 8)
  end
  return crc ~ 0xffffffff
end

-- The trace: binary entries, kept up to a level.

arbiter.OFF, arbiter.SYNC, arbiter.EVENTS, arbiter.DEBUG = 0, 1, 2, 3
local NOTE <const>, DRAW <const>, FACTS <const>, FRAME <const> = 0, 1, 2, 3

local Trace = class({})

function arbiter.trace(level)
  return setmetatable({ level = level }, Trace)
end

local function write(trace, kind, level, key, ...)
  if level > trace.level or level < 1 then
    return
  end
  local values, count, wide = { ... }, math.min(select("#", ...), 255), 0
  for i = 1, count do
    if values[i] < -0x80000000 or values[i] > 0x7fffffff then
      wide = 16
    end
  end
  key = key:sub(1, 255)
  local cells = pack("<" .. (wide == 0 and "i4" or "i8"):rep(count), ...)
  trace[#trace + 1] = pack("BBB", kind | level << 2 | wide, #key, count) .. key .. cells
end

function Trace:wants(level) return level <= self.level and level > 0 end
function Trace:note(level, key, ...) write(self, NOTE, level, key, ...) end
function Trace:draw(site, low, high, value) write(self, DRAW, 1, site, low, high, value) end
function Trace:facts(seat, ...) write(self, FACTS, 1, string.char(seat), ...) end
function Trace:bytes() return table.concat(self) end

-- Whatever calls `step` opens the frame; a game does not.
function Trace:frame(number, frame)
  if self.level > 0 then
    write(self, FRAME, 1, "", number, wrap(arbiter.crc32(frame)))
  end
end

-- The client's side: reports as the battle runs, evidence on request, and the claim at the end.

local RING_FRAMES <const> = 300
local RING_BYTES <const> = 4 << 20
local EVIDENCE_BYTES <const> = 256 << 10

local Reporter = class({})

-- `game` is the game's table, and `interval` the setup's; 0 means no reports. Of the `options`,
-- `level` is the trace's, and `resuming_at` the frame after which a loaded state was saved.
function arbiter.reporter(game, seat, interval, options)
  local level, resumed = options and options.level or 1, options and options.resuming_at
  local frame = resumed or 0
  return setmetatable({
    game = game, seat = seat, interval = interval, level = level, frame = frame,
    -- After a resumption there is none until the next report: the frames before were never seen.
    crc = not resumed and 0 or nil,
    -- By frame, from `oldest` to `frame`.
    ring = {}, oldest = frame + 1, ring_bytes = 0,
  }, Reporter)
end

-- The state now. Send one before the first step: it exposes a wrong seed, config or build.
function Reporter:report(state)
  local facts = self.game.facts and { self.game.facts(state, self.seat) } or {}
  return { frame = self.frame, digest = self.game.digest(state), facts = facts, frames_crc = self.crc }
end

-- Steps the next frame, and returns a report when one is due. After the outcome it does nothing.
function Reporter:step(state, frame)
  if self.game.outcome(state) then
    return nil
  end
  local ring, number, trace = self.ring, self.frame + 1, arbiter.trace(self.level)
  while number - self.oldest >= RING_FRAMES or self.ring_bytes > RING_BYTES do
    self.ring_bytes = self.ring_bytes - #ring[self.oldest]
    ring[self.oldest] = nil
    self.oldest = self.oldest + 1
  end
  trace:frame(number, frame)
  self.game.step(state, frame, trace)
  ring[number] = trace:bytes()
  self.frame, self.ring_bytes = number, self.ring_bytes + #ring[number]
  self.crc = self.crc and arbiter.crc32(pack("<s4", frame), self.crc)

  if self.interval == 0 or number % self.interval ~= 0 then
    return nil
  end
  local report = self:report(state)
  self.crc = 0
  return report
end

-- The claim, once the game has an outcome.
function Reporter:claim(state)
  local outcome, digest = self.game.outcome(state), self.game.final_digest or self.game.digest
  return outcome and { frame = self.frame, final_digest = digest(state), outcome = outcome } or nil
end

-- The answer to a finding that asks for frames `first` to `last`. The earliest are preferred.
function Reporter:evidence(first, last)
  local parts, size, cut = {}, 0, math.max(first, 1) < self.oldest
  for number = math.max(first, self.oldest), math.min(last, self.frame) do
    size = size + #self.ring[number]
    if size > EVIDENCE_BYTES then
      cut = true
      break
    end
    parts[#parts + 1] = self.ring[number]
  end
  return { trace = table.concat(parts), cut = cut }
end

return arbiter
