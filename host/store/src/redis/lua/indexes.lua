-- Keeps the indexes that only some rows are in: those of keys and of logs. `prelude.lua` comes before it.
--
-- A script notes its changes here, and then saves them with few calls.

local LOG_PREFIX, LOG_DROPPED = 'log/', 'log-dropped'

local members_in, members_out = lists(), lists() -- by job, for BY_JOB
local keyed_in, keyed_out = {}, {} -- for BY_KEY
local sizes_in, sizes_out, growth = {}, {}, {} -- growth[job]: by how many bytes its total changes

---@param job string
---@param member string
local function add_member(job, member)
  local list = members_in[job]
  list[#list + 1], list[#list + 2] = '0', member
  if sub(member, 1, 1) == '+' then
    keyed_in[#keyed_in + 1], keyed_in[#keyed_in + 2] = '0', member
  end
end

---@param job string
---@param member string
local function remove_member(job, member)
  local list = members_out[job]
  list[#list + 1] = member
  if sub(member, 1, 1) == '+' then
    keyed_out[#keyed_out + 1] = member
  end
end

---@param run string
---@return string[] names
local function log_pieces(run)
  local names = call('HKEYS', ATTACHED .. run)
  for n = #names, 1, -1 do
    if sub(names[n], 1, #LOG_PREFIX) ~= LOG_PREFIX then
      table.remove(names, n)
    end
  end
  return names
end

---Adds an ended row's log, as it is stored now, to its job's total.
---@param run string
---@param job string
---@param ended string
---@return number bytes
local function count_log(run, job, ended)
  local names, size = log_pieces(run), 0
  if names[1] then
    for _, body in ipairs(get_all(ATTACHED .. run, names)) do
      size = size + #body
    end
    sizes_in[#sizes_in + 1], sizes_in[#sizes_in + 2], growth[job] = run, size, (growth[job] or 0) + size
    add_member(job, LOGGED .. ended .. run)
  end
  return size
end

---Undoes `count_log`.
---@param run string
---@param job string
---@param ended string
---@return number bytes
local function uncount_log(run, job, ended)
  local size = tonumber(call('HMGET', LOG_SIZES, run)[1])
  if size then
    sizes_out[#sizes_out + 1], growth[job] = run, (growth[job] or 0) - size
    remove_member(job, LOGGED .. ended .. run)
  end
  return size or 0
end

---Removals come first, since a row that is replaced is both removed and added.
local function save_indexes()
  for job, list in pairs(members_out) do
    call_all('ZREM', BY_JOB .. job, list)
  end
  for job, list in pairs(members_in) do
    call_all('ZADD', BY_JOB .. job, list)
  end
  call_all('ZREM', BY_KEY, keyed_out)
  call_all('ZADD', BY_KEY, keyed_in)
  call_all('HDEL', LOG_SIZES, sizes_out)
  call_all('HSET', LOG_SIZES, sizes_in)

  local jobs, totals_in, totals_out = {}, {}, {}
  for job in pairs(growth) do
    jobs[#jobs + 1] = job
  end
  for n, before in ipairs(get_all(LOG_TOTALS, jobs)) do
    local total = (before or 0) + growth[jobs[n]]
    if total > 0 then
      totals_in[#totals_in + 1], totals_in[#totals_in + 2] = jobs[n], total
    else
      totals_out[#totals_out + 1] = jobs[n]
    end
  end
  call_all('HDEL', LOG_TOTALS, totals_out)
  call_all('HSET', LOG_TOTALS, totals_in)
  members_in, members_out, sizes_in, sizes_out, growth = lists(), lists(), {}, {}, {}
  keyed_in, keyed_out = {}, {}
end
