-- What the algorithms share. Each adds a factory under its letter, so a batch builds only those it uses.
local pack, unpackFrom, sub = struct.pack, struct.unpack, string.sub
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local EPSILON = 1e-9
local algorithms = {}
