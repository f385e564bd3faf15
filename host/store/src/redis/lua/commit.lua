-- Decides a batch of writes, and returns '1' or '0' for each.
--
-- It works out how each record and row ends up, and then changes each key with one variadic call.
--
-- ARGV: a letter for each step; 9 bytes for each condition, which are whether it expects its record and at what
-- version; the id of each condition's record; then each step's arguments. The first three steps have a condition each.
--   C                   makes the next write lose unless a record exists, at any version
--   P  head, body       starts a write that puts its record
--   D                   starts a write that deletes it
--   p  id, head, body   puts another record
--   d  id               deletes one
--   h  run, row         puts a history row
--   f  run              forgets a run
--   l  run, name, body  attaches a piece of a log
--   a  run, name, body  attaches anything else

local ARGV = ARGV
local CONSUME, OWN_PUT, OWN_DELETE, PUT, DELETE, HISTORY, FORGET, LOG = byte('CPDpdhfl', 1, 8)
local PLUS, IS_RUNNING = byte('+'), byte(RUNNING)
local steps, expected, conditions = ARGV[1], ARGV[2], #ARGV[2] / 9

-- Lua searches a table for its length, so the long lists have counters.
local heads, bodies, puts, due_in, dues = {}, {}, 0, {}, 0
local created, deleted, due_out, held_in, held_out = {}, {}, {}, lists(), lists()

---Notes what a record's change means for each key.
---@param id string
---@param old_due string? nil if there is no such record
---@param old_holder string?
---@param head string|false false to delete it
---@param body string|false
local function change(id, old_due, old_holder, head, body)
  local due, holder = '', ''
  if head then
    due, holder = decode('ss', head, 9)
    heads[puts + 1], heads[puts + 2], bodies[puts + 1], bodies[puts + 2], puts = id, head, id, body, puts + 2
    if not old_due then
      created[#created + 1], created[#created + 2] = '0', id
    end
  elseif old_due then
    deleted[#deleted + 1] = id
  end

  if due ~= (old_due or '') then
    if due == '' then
      due_out[#due_out + 1] = id
    else
      due_in[dues + 1], due_in[dues + 2], dues = due, id, dues + 2
    end
  end
  if holder ~= (old_holder or '') then
    if (old_holder or '') ~= '' then
      local list = held_out[old_holder]
      list[#list + 1] = id
    end
    if holder ~= '' then
      local list = held_in[holder]
      list[#list + 1] = id
    end
  end
end

-- 1. Walk through the steps. Of two items for one record, row or attachment, the later counts.

local verdicts = {}
local others, put_at = {}, {} -- put_at[id]: where in ARGV its head and body are, or false to delete it
local runs, new_row = {}, {} -- new_row[run]: false to delete it, or true if only its log changes
local forgotten, attachments, uncounted = {}, lists(), {} -- uncounted[run]: whether it may have such a log
do
  local ids = {}
  for n = 1, conditions do
    ids[n] = ARGV[2 + n]
  end
  local old_heads, at, condition, write, can_consume, won = get_all(HEADS, ids), 3 + conditions, 0, 0, true, false
  for n = 1, #steps do
    local step, id = byte(steps, n), ARGV[at]
    if step == OWN_PUT or step == OWN_DELETE then
      condition, write = condition + 1, write + 1
      -- A version is read as two numbers, because each new string costs a hash, an allocation and a sweep.
      local is_expected, high, low = decode('Bi4i4', expected, 9 * condition - 8)
      local old_high, old_low, due, holder
      if old_heads[condition] then
        old_high, old_low, due, holder = decode('i4i4ss', old_heads[condition])
      end
      won = can_consume and (is_expected == 0 and not due or is_expected == 1 and high == old_high and low == old_low)
      verdicts[write], can_consume = won and '1' or '0', true
      local head = step == OWN_PUT and ARGV[at]
      if won then
        change(ids[condition], due, holder, head, head and ARGV[at + 1])
      end
      at = at + (head and 2 or 0)
    elseif step == HISTORY or step == FORGET then
      if won then
        if new_row[id] == nil then
          runs[#runs + 1] = id
        end
        new_row[id] = step == HISTORY and ARGV[at + 1]
        if step == FORGET then
          forgotten[#forgotten + 1], attachments[id], uncounted[id] = id, nil, false
        end
      end
      at = at + (step == HISTORY and 2 or 1)
    elseif step == PUT or step == DELETE then
      if won then
        if put_at[id] == nil then
          others[#others + 1] = id
        end
        put_at[id] = step == PUT and at + 1
      end
      at = at + (step == PUT and 3 or 1)
    elseif step == CONSUME then
      condition = condition + 1
      can_consume = can_consume and old_heads[condition]
    else
      if won then
        if step == LOG then
          if new_row[id] == nil then
            runs[#runs + 1], new_row[id] = id, true
          end
          uncounted[id] = true
        end
        local list = attachments[id]
        list[#list + 1], list[#list + 2] = ARGV[at + 1], ARGV[at + 2]
      end
      at = at + 3
    end
  end
end

-- 2. Change the records that items name.

for n, head in ipairs(get_all(HEADS, others)) do
  local due, holder
  if head then
    due, holder = decode('ss', head, 9)
  end
  local at = put_at[others[n]]
  change(others[n], due, holder, at and ARGV[at], at and ARGV[at + 1])
end

-- 3. Take each row out of the indexes as it was, and put it in as it is now.

---@param run string
---@param row string
---@param by_job string[] gains the job's key and two members, which are the same for a waiting row
---@param note fun(job: string, member: string) is told the member for the row's key
---@param ends string[] gains the run, its job, its end and its slot, if it has ended
---@return string status, string member the row's place in BY_STATUS
local function index(run, row, by_job, note, ends)
  local status, slot, ended, job, at = decode('c1c8c8s', row)
  local key = ''
  if byte(row, at) == PLUS then
    key = decode('s', row, at)
    note(job, key .. '\0' .. status .. slot .. run)
  end
  local last, by_slot = #by_job, status .. slot .. run
  by_job[last + 1], by_job[last + 2], by_job[last + 3] = BY_JOB .. job, by_slot, by_slot
  if status ~= WAITING then
    by_job[last + 3], last = ENDED .. ended .. run .. status .. slot .. key, #ends
    ends[last + 1], ends[last + 2], ends[last + 3], ends[last + 4] = run, job, ended, slot
  end
  return status, slot .. run
end

local rows_in, rows_out, job_in, job_out, status_in, status_out = {}, {}, {}, {}, lists(), lists()
local old_rows, ends_in, ends_out, started, stopped = get_all(RUNS, runs), {}, {}, {}, {}
for n = 1, #runs do
  local run = runs[n]
  local old, row = old_rows[n], new_row[run]
  local is_running = row and row ~= true and byte(row) == IS_RUNNING
  if old then
    local status, member = index(run, old, job_out, remove_member, ends_out)
    local list = status_out[status]
    list[#list + 1] = member
    if is_running or not row then
      rows_out[#rows_out + 1] = run
    end
  elseif not is_running and row ~= true then
    stopped[#stopped + 1] = run
  end
  if row == true then
    row = old
  end
  if is_running then
    local last = #started
    started[last + 1], started[last + 2] = run, row
  elseif row then
    local status, member = index(run, row, job_in, add_member, ends_in)
    local list = status_in[status]
    local last = #list
    list[last + 1], list[last + 2], last = '0', member, #rows_in
    rows_in[last + 1], rows_in[last + 2] = run, row
  end
end

-- 4. Write.

call_all('HDEL', HEADS, deleted)
call_all('HSET', HEADS, heads)
call_all('HDEL', BODIES, deleted)
call_all('HSET', BODIES, bodies)
call_all('ZREM', IDS, deleted)
call_all('ZADD', IDS, created)
call_all('ZREM', DUE, due_out)
call_all('ZADD', DUE, due_in)

for holder, list in pairs(held_in) do
  call_all('SADD', HELD .. sub(holder, 2), list)
  call('SADD', HOLDERS, sub(holder, 2))
end
for holder, list in pairs(held_out) do
  call_all('SREM', HELD .. sub(holder, 2), list)
  if call('SCARD', HELD .. sub(holder, 2)) == 0 then
    call('SREM', HOLDERS, sub(holder, 2))
  end
end

call_all('HDEL', RUNS, rows_out)
call_all('HSET', RUNS, rows_in)
call_all('HDEL', AT_WORK, stopped)
call_all('HSET', AT_WORK, started)
for status, list in pairs(status_out) do
  call_all('ZREM', BY_STATUS .. status, list)
end
for status, list in pairs(status_in) do
  call_all('ZADD', BY_STATUS .. status, list)
end
for n = 1, #job_out, 3 do
  call('ZREM', job_out[n], job_out[n + 1], job_out[n + 2])
end
for n = 1, #job_in, 3 do
  call('ZADD', job_in[n], '0', job_in[n + 1], '0', job_in[n + 2])
end

for _, run in ipairs(forgotten) do
  call('UNLINK', ATTACHED .. run)
end
for run, list in pairs(attachments) do
  call_all('HSET', ATTACHED .. run, list)
end

-- 5. Count the logs of the ended rows anew.

for n = 1, #ends_out, 4 do
  local run = ends_out[n]
  uncount_log(run, ends_out[n + 1], ends_out[n + 2])
  uncounted[run] = uncounted[run] ~= false
end

local ended_runs, upgraded_at = {}, ends_in[1] and tonumber(call('GET', UPGRADED_AT))
for n = 1, #ends_in / 4 do
  ended_runs[n] = ends_in[4 * n - 3]
end
for n, is_noted in ipairs(get_all(UNCOUNTED, ended_runs)) do
  local run = ended_runs[n]
  if is_noted or uncounted[run] or (upgraded_at and decode('>i8', ends_in[4 * n]) <= upgraded_at) then
    count_log(run, ends_in[4 * n - 2], ends_in[4 * n - 1])
    uncounted[run] = false
  end
end

local notes_in, notes_out = {}, {}
for run, is_uncounted in pairs(uncounted) do
  if is_uncounted then
    notes_in[#notes_in + 1], notes_in[#notes_in + 2] = run, ''
  else
    notes_out[#notes_out + 1] = run
  end
end
call_all('HDEL', UNCOUNTED, notes_out)
call_all('HSET', UNCOUNTED, notes_in)
save_indexes()

return table.concat(verdicts)
