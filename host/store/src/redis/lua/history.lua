-- Returns the ids and the rows of the newest runs, merged from one range for each status.
--
-- ARGV: a letter for each status, the `slot id` that all sort before, limit, a job unless it is all of them, and
-- perhaps a key of that job's runs.

local statuses, before, limit, job, key = ARGV[1], ARGV[2], tonumber(ARGV[3]), ARGV[4], ARGV[5]

---@param status string
---@return string[] members newest first, each starting with `slot id`
local function newest(status)
  if not job then
    return call('ZRANGE', BY_STATUS .. status, '(' .. before, '-', 'BYLEX', 'REV', 'LIMIT', '0', limit)
  end
  local found = {}
  if status == RUNNING and not key then
    for _, member in ipairs(call('ZRANGE', BY_STATUS .. status, '(' .. before, '-', 'BYLEX', 'REV')) do
      if sub(member, 29) == job then
        found[#found + 1] = member
      end
    end
  else
    local front = key and '+' .. key .. '\0' .. status or status
    local from, to = '(' .. front .. before, '[' .. front
    for n, member in ipairs(call('ZRANGE', BY_JOB .. job, from, to, 'BYLEX', 'REV', 'LIMIT', '0', limit)) do
      found[n] = sub(member, #front + 1)
    end
  end
  return found
end

local ranges = {}
for status in string.gmatch(statuses, '.') do
  ranges[#ranges + 1] = { members = newest(status), at = 1 }
end

local runs = {}
for n = 1, limit do
  local best, best_member
  for _, range in ipairs(ranges) do
    local member = range.members[range.at]
    if member and (not best or sorts_after(member, best_member)) then
      best, best_member = range, member
    end
  end
  if not best then
    break
  end
  runs[n], best.at = sub(best_member, 9, 28), best.at + 1
end
return { runs, get_all(RUNS, runs) }
