-- Returns the history row of each run, if it has one.
--
-- ARGV: runs.

return get_all(RUNS, ARGV)
