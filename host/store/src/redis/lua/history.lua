-- Returns the ids and the rows of the newest runs, merged from one range for each status. If running rows are wanted, all
-- those of the job follow, whatever their place and their key.
--
-- ARGV: a letter for each status; the `slot id` that all sort before; limit; `+` and a job, or nothing for all jobs;
-- `+` and a key, or nothing for any.

local statuses, before, limit = ARGV[1], ARGV[2], tonumber(ARGV[3])
local job, key = ARGV[4] ~= '' and sub(ARGV[4], 2), ARGV[5] ~= '' and ARGV[5]

---@param status string
---@return string[] members newest first, each starting with `slot id`
local function newest(status)
  if not job and not key then
    return call('ZRANGE', BY_STATUS .. status, '(' .. before, '-', 'BYLEX', 'REV', 'LIMIT', '0', limit)
  end
  local found, front = {}, key and key .. '\0' .. status or status
  local set, from, to = job and BY_JOB .. job or BY_KEY, '(' .. front .. before, '[' .. front
  for n, member in ipairs(call('ZRANGE', set, from, to, 'BYLEX', 'REV', 'LIMIT', '0', limit)) do
    found[n] = sub(member, #front + 1)
  end
  return found
end

local ranges = {}
for status in string.gmatch(statuses, '[^' .. RUNNING .. ']') do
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

local rows = get_all(RUNS, runs)
if string.find(statuses, RUNNING) then
  local running, their_rows = running_rows()
  for n, row in ipairs(their_rows) do
    if row and (not job or decode('s', row, 18) == job) then
      runs[#runs + 1], rows[#runs + 1] = running[n], row
    end
  end
end
return { runs, rows }
