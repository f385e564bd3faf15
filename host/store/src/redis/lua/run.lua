-- Returns one history row, if there is one.
--
-- ARGV: run.

return get_all(RUNS, ARGV)[1]
