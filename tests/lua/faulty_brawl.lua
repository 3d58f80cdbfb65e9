-- Brawl, as the module `brawl`, with a misdeed on each frame that spells out its name.
local game = require("brawl")
local step = game.step

local misdeeds = {
  ["!trap"] = function(state) return state.nothing.at_all end,
  ["!loop"] = function() while true do end end,
  ["!hog"] = function()
    local hoard = {}
    for i = 1, math.maxinteger do
      hoard[i] = ("x"):rep(1 << 20) .. i
    end
  end,
  ["!pairs"] = function(state)
    for _, bonus in pairs({ a = 1, b = 2, c = 3, d = 4, e = 5, f = 6, g = 7, h = 8 }) do
      state.fighters[1].score = state.fighters[1].score * 3 + bonus
    end
  end,
}

function game.step(state, frame, trace)
  if misdeeds[frame] then
    print("about to " .. frame)
    misdeeds[frame](state)
  end
  step(state, frame, trace)
end

return game
