-- Finds the running rows, in either format. `prelude.lua` comes before it.

-- Format 1 kept them in an ordered set of `slot id job`.
local RUNNING_IN_FORMAT_1 = BY_STATUS .. RUNNING

---@return string[] runs
local function running_runs()
  if format == CURRENT then
    return call('SMEMBERS', AT_WORK)
  end
  local runs = call('ZRANGE', RUNNING_IN_FORMAT_1, '0', '-1')
  for n, member in ipairs(runs) do
    runs[n] = sub(member, 9, 28)
  end
  return runs
end
