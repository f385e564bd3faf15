-- Decides a batch of writes, and returns '1' or '0' for each.
--
-- It works out how each record and row ends up, and then changes each key with one variadic call.
--
-- ARGV: a letter for each step; 9 bytes for each write, which are whether it expects its record and at what version;
-- the id of each write's record; then each step's arguments:
--   P  head, body       starts a write that puts its record
--   H  head             starts a write that puts its head, and keeps its body
--   D                   starts a write that deletes it
--   p  id, head, body   puts another record
--   d  id               deletes one
--   h  run, row         puts a history row
--   f  run              forgets a run
--   a  run, name, body  attaches

local ARGV = ARGV
local OWN_PUT, OWN_HEAD, OWN_DELETE, PUT, DELETE, HISTORY, FORGET = byte('PHDpdhf', 1, 7)
local steps, expected, writes = ARGV[1], ARGV[2], #ARGV[2] / 9

-- Lua searches a table for its length, so the long lists have counters.
local heads, puts, due_in, dues = {}, 0, {}, 0
local bodies, created, deleted, due_out, held_in, held_out = {}, {}, {}, {}, lists(), lists()

---Notes what a record's change means for each key.
---@param id string
---@param old_due string? nil if there is no such record
---@param old_holder string?
---@param head string|false false to delete it
---@param body string|false false to keep it
local function change(id, old_due, old_holder, head, body)
  local due, holder = '', ''
  if head then
    due, holder = decode('ss', head, 9)
    heads[puts + 1], heads[puts + 2], puts = id, head, puts + 2
    if body then
      bodies[#bodies + 1], bodies[#bodies + 2] = id, body
    end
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
local runs, new_row = {}, {} -- new_row[run]: false to delete it
local forgotten, attachments = {}, lists()
do
  local ids = {}
  for n = 1, writes do
    ids[n] = ARGV[2 + n]
  end
  local old_heads, at, write, won = get_all(HEADS, ids), 3 + writes, 0, false
  for n = 1, #steps do
    local step, id = byte(steps, n), ARGV[at]
    if step == OWN_HEAD or step == OWN_PUT or step == OWN_DELETE then
      write = write + 1
      -- A version as two numbers, because each new string costs a hash, an allocation and a sweep.
      local is_expected, high, low = decode('Bi4i4', expected, 9 * write - 8)
      local old_high, old_low, due, holder
      if old_heads[write] then
        old_high, old_low, due, holder = decode('i4i4ss', old_heads[write])
      end
      won = is_expected == 0 and not due or is_expected == 1 and high == old_high and low == old_low
      verdicts[write] = won and '1' or '0'
      local head, body = step ~= OWN_DELETE and ARGV[at], step == OWN_PUT and ARGV[at + 1]
      if won then
        change(ids[write], due, holder, head, body)
      end
      at = at + (body and 2 or head and 1 or 0)
    elseif step == HISTORY or step == FORGET then
      if won then
        if new_row[id] == nil then
          runs[#runs + 1] = id
        end
        new_row[id] = step == HISTORY and ARGV[at + 1]
        if step == FORGET then
          forgotten[#forgotten + 1], attachments[id] = id, nil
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
    else
      if won then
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
---@return string status, string member the row's place in BY_STATUS
local function index(run, row, by_job)
  local status, slot, ended, job = decode('c1c8c8s', row)
  if status == RUNNING then
    return status, slot .. run .. job
  end
  local last, by_slot = #by_job, status .. slot .. run
  by_job[last + 1], by_job[last + 2] = BY_JOB .. job, by_slot
  by_job[last + 3] = status == WAITING and by_slot or ENDED .. ended .. run .. status .. slot
  return status, slot .. run
end

local rows_in, rows_out, job_in, job_out, status_in, status_out = {}, {}, {}, {}, lists(), lists()
local old_rows = get_all(RUNS, runs)
for n = 1, #runs do
  local run = runs[n]
  local old, row = old_rows[n], new_row[run]
  if old then
    local status, member = index(run, old, job_out)
    local list = status_out[status]
    list[#list + 1] = member
  end
  if row then
    local status, member = index(run, row, job_in)
    local list, last = status_in[status], #rows_in
    rows_in[last + 1], rows_in[last + 2] = run, row
    last = #list
    list[last + 1], list[last + 2] = '0', member
  else
    rows_out[#rows_out + 1] = run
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

return table.concat(verdicts)
