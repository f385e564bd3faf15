-- Deletes old rows, job by job, until its budget is spent. Returns the number of jobs that it finished.
--
-- ARGV: for each job, its name, how many rows to keep, and the instant before which none is kept.

-- In rows and jobs. Every other client waits for this script, so it stays at a few milliseconds.
local budget = 1000

local FIRST_ENDED, PAST_ENDED = '[' .. ENDED, '(' .. ENDED .. '\255'

---A job's oldest rows that are past its retention, as their members for pruning.
---@param key string
---@param keep number
---@param before string
---@return string[] members, string? survivor the oldest row after them, boolean is_all
local function expired(key, keep, before)
  local ended = call('ZLEXCOUNT', key, FIRST_ENDED, PAST_ENDED)
  local count = math.min(math.max(ended - keep, 0), budget)
  local members = ended > 0 and call('ZRANGE', key, '0', math.min(count, ended - 1)) or {}
  local survivor, limit = members[count + 1], ENDED .. before
  if survivor and sorts_after(limit, survivor) then
    members = call('ZRANGE', key, FIRST_ENDED, '(' .. limit, 'BYLEX', 'LIMIT', '0', budget)
    return members, nil, #members < budget
  end
  members[count + 1] = nil
  return members, survivor, count < budget
end

---Takes the job's last row of this status off the list, if it is on it.
---@param key string
---@param members string[]
---@param status string
local function spare(key, members, status)
  local count, last = 0, nil
  for n = 1, #members do
    if sub(members[n], 30, 30) == status then
      count, last = count + 1, n
    end
  end
  if last and count == call('ZLEXCOUNT', key, '[' .. status, '(' .. status .. '\255') then
    table.remove(members, last)
  end
end

local finished, runs, attached, status_out, job_out = 0, {}, {}, lists(), {}
for at = 1, #ARGV, 3 do
  local key = BY_JOB .. ARGV[at]
  local members, survivor, is_all = expired(key, tonumber(ARGV[at + 1]), ARGV[at + 2])
  budget = budget - #members - 1

  -- A survivor of the same status, which is the rule, saves the count.
  local surviving = survivor and sub(survivor, 30, 30)
  if surviving ~= SUCCEEDED then
    spare(key, members, SUCCEEDED)
  end
  if surviving ~= FAILED then
    spare(key, members, FAILED)
  end

  local count = #members
  for n = 1, count do
    local run, status, slot = decode('c20c1c8', members[n], 10)
    local list, last = status_out[status], #runs + 1
    runs[last], attached[last], list[#list + 1] = run, ATTACHED .. run, slot .. run
    members[count + n] = status .. slot .. run
  end
  job_out[#job_out + 1], job_out[#job_out + 2] = key, members

  finished = finished + (is_all and 1 or 0)
  if budget <= 0 then
    break
  end
end

for n = 1, #job_out, 2 do
  call_all('ZREM', job_out[n], job_out[n + 1])
end
for status, list in pairs(status_out) do
  call_all('ZREM', BY_STATUS .. status, list)
end
call_all('HDEL', RUNS, runs)
if attached[1] then
  call('UNLINK', unpack(attached))
end
return finished
