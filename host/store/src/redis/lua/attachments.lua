-- Returns the names and the bodies of a run's attachments, in any order.
--
-- ARGV: run, prefix, and the name that all sort after, if any.

local key, prefix, after = ATTACHED .. ARGV[1], ARGV[2], ARGV[3]
local names = {}
for _, name in ipairs(call('HKEYS', key)) do
  if sub(name, 1, #prefix) == prefix and (not after or sorts_after(name, after)) then
    names[#names + 1] = name
  end
end
return { names, get_all(key, names) }
