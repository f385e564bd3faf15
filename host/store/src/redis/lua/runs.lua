-- Returns the history row of each run, if it has one.
--
-- ARGV: runs.

local rows = get_all(RUNS, ARGV)
for n, row in ipairs(get_all(AT_WORK, ARGV)) do
  rows[n] = rows[n] or row
end
return rows
