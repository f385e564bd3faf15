-- Deletes old rows and then old logs, job by job, until its budget is spent. Returns the number of jobs that it finished,
-- and how many of the next job's oldest rows it has passed over because they stay.
--
-- ARGV: for each job, its name, how many rows and how many failures to keep, the instant before which none is kept, and
-- how many bytes of logs to keep, or '' for all. No job comes twice. Last, how many rows of the first job to pass over.

-- The budget counts rows, jobs and logs. Every other client waits for this script, so it stays at a few milliseconds.
local BUDGET = 1000
local budget = BUDGET

-- The length of the member for pruning a row that has no key.
local UNKEYED_BYTES = 38
local FIRST_ENDED, PAST_ENDED = '[' .. ENDED, '(' .. ENDED .. '\255'

---@param key string
---@param status string
---@return number
local function count_rows(key, status)
  return call('ZLEXCOUNT', key, '[' .. status, '(' .. status .. '\255')
end

---A job's oldest rows that are too many or too old, as their members for pruning.
---@param key string
---@param keep number
---@param before string
---@param passed number
---@return string[] members, string? survivor the oldest row after them, boolean is_all, number too_old how many members
local function expired(key, keep, before, passed)
  local ended = call('ZLEXCOUNT', key, FIRST_ENDED, PAST_ENDED)
  local too_old = ended > 0 and call('ZLEXCOUNT', key, FIRST_ENDED, '(' .. ENDED .. before) or 0
  local count = math.min(math.max(ended - keep, too_old) - passed, budget)
  if count <= 0 then
    return {}, nil, true, 0
  end
  local members = call('ZRANGE', key, passed, math.min(passed + count, ended - 1))
  local survivor = members[count + 1]
  members[count + 1] = nil
  return members, survivor, count < budget, too_old - passed
end

---The members less the failures that are within their allowance. Once rows have been passed over, all failures are.
---@param key string
---@param members string[]
---@param keep_failed number
---@param too_old number
---@param passed number
---@return string[] members
local function without_kept_failures(key, members, keep_failed, too_old, passed)
  local rest, surplus = {}, passed > 0 and 0 or nil
  for n, member in ipairs(members) do
    local is_failure = sub(member, 30, 30) == FAILED
    if is_failure then
      surplus = (surplus or count_rows(key, FAILED) - keep_failed) - 1
    end
    if not is_failure or surplus >= 0 or n <= too_old then
      rest[#rest + 1] = member
    end
  end
  return rest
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
  if last and count == count_rows(key, status) then
    table.remove(members, last)
  end
end

---Drops a job's oldest logs, but never that of the row that ended last.
---@param job string
---@param excess number how many bytes must go
---@return boolean is_all
local function drop_logs(job, excess)
  local key, from = BY_JOB .. job, '[' .. LOGGED
  local latest = call('ZRANGE', key, PAST_ENDED, FIRST_ENDED, 'BYLEX', 'REV', 'LIMIT', '0', '1')[1] or ''
  while excess > 0 and budget > 0 do
    local member = call('ZRANGE', key, from, '(' .. LOGGED .. '\255', 'BYLEX', 'LIMIT', '0', '1')[1]
    if not member or sub(member, 10) == sub(latest, 10, 29) then
      return true
    end
    local ended, run = decode('c8c20', member, 2)
    local pieces = log_pieces(run)
    excess, from, budget = excess - uncount_log(run, job, ended), '(' .. member, budget - #pieces
    call_all('HDEL', ATTACHED .. run, pieces)
    call('HSET', ATTACHED .. run, LOG_DROPPED, '')
  end
  return excess <= 0
end

local jobs = {}
for n = 1, (#ARGV - 1) / 5 do
  jobs[n] = ARGV[5 * n - 4]
end

-- 1. Delete rows.

local finished, runs, attached, status_out, job_out, jobs_of, ends = 0, {}, {}, lists(), {}, {}, {}
local passed = tonumber(ARGV[#ARGV])
for at, job in ipairs(jobs) do
  local key = BY_JOB .. job
  local found, survivor, is_all, too_old = expired(key, tonumber(ARGV[5 * at - 3]), ARGV[5 * at - 1], passed)
  local members = without_kept_failures(key, found, tonumber(ARGV[5 * at - 2]), too_old, passed)
  local is_passing, seen = passed > 0 or #members < #found, #found
  budget = budget - seen - 1

  -- A survivor of the same status, which is the rule, saves the count.
  local surviving = survivor and sub(survivor, 30, 30)
  if surviving ~= SUCCEEDED then
    spare(key, members, SUCCEEDED)
  end
  if surviving ~= FAILED then
    spare(key, members, FAILED)
  end

  local count = #members
  passed = is_passing and not is_all and passed + seen - count or 0
  for n = 1, count do
    local ended, run, status, slot = decode('c8c20c1c8', members[n], 2)
    local list, last = status_out[status], #runs + 1
    runs[last], attached[last], list[#list + 1] = run, ATTACHED .. run, slot .. run
    members[count + n] = status .. slot .. run
    if #members[n] > UNKEYED_BYTES then
      remove_member(job, sub(members[n], UNKEYED_BYTES + 1) .. '\0' .. members[count + n])
    end
    jobs_of[last], ends[last] = job, ended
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
for n, size in ipairs(get_all(LOG_SIZES, runs)) do
  if size then
    uncount_log(runs[n], jobs_of[n], ends[n])
  end
end
save_indexes()

-- 2. Drop logs of the rows that stay.

local totals = get_all(LOG_TOTALS, jobs)
budget = BUDGET
for n = 1, finished do
  local excess = totals[n] and ARGV[5 * n] ~= '' and totals[n] - ARGV[5 * n] or 0
  if excess > 0 and not drop_logs(jobs[n], excess) then
    finished, passed = n - 1, 0
    break
  end
end
save_indexes()
return { finished, passed }
