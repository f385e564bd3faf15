-- Finds the running rows, in either format. `prelude.lua` comes before it.

-- Format 1 kept them among the other rows, and listed them in an ordered set of `slot id job`.
local RUNNING_IN_FORMAT_1 = BY_STATUS .. RUNNING

---@return string[] runs, (string|false)[] rows
local function running_rows()
  if format == CURRENT then
    local runs = call('HKEYS', AT_WORK)
    return runs, get_all(AT_WORK, runs)
  end
  local runs = call('ZRANGE', RUNNING_IN_FORMAT_1, '0', '-1')
  for n, member in ipairs(runs) do
    runs[n] = sub(member, 9, 28)
  end
  return runs, get_all(RUNS, runs)
end
