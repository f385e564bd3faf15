-- Takes one step from format 1 to format 2, and returns whether the upgrade is complete.
--
-- Format 1 did not count logs, so the steps go through the ended rows. The server keeps the place that they have
-- reached, and so any host can take the next one.
--
-- ARGV: what the format is meanwhile, and a letter for each status that ends a run.

local UNDERWAY, statuses = ARGV[1], ARGV[2]
local PLACE = PREFIX .. 'upgraded' -- string: `status slot id` of the last row that was counted

-- Every other client waits for this script.
local MAX_ROWS, MAX_BYTES = 500, 8 * 1024 * 1024

if format == CURRENT then
  return 1
end

local place = call('GET', PLACE) or sub(statuses, 1, 1)
local status = sub(place, 1, 1)
local members = call('ZRANGE', BY_STATUS .. status, '(' .. sub(place, 2), '+', 'BYLEX', 'LIMIT', '0', MAX_ROWS)
if not members[1] then
  place = string.match(statuses, status .. '(.)')
end

local bytes = 0
for _, member in ipairs(members) do
  local run = sub(member, 9)
  local row = call('HMGET', RUNS, run)[1]
  local ended, job = decode('c8s', row, 10)
  place, bytes = status .. member, bytes + #row + count_log(run, job, ended)
  if bytes > MAX_BYTES then
    break
  end
end
save_indexes()

if place then
  call('SET', FORMAT, UNDERWAY)
  call('SET', PLACE, place)
  return 0
end

local running, rows = running_rows()
local moved, time = {}, call('TIME')
for n, row in ipairs(rows) do
  if row then
    moved[#moved + 1], moved[#moved + 2] = running[n], row
  end
end
call_all('HSET', AT_WORK, moved)
call_all('HDEL', RUNS, running)
call('SET', UPGRADED_AT, string.format('%s%06d', time[1], time[2]))
call('SET', FORMAT, CURRENT)
call('UNLINK', PLACE, RUNNING_IN_FORMAT_1)
return 1
