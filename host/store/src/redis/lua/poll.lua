-- Returns the clock, the due records, the leases and the holders.
--
-- ARGV: offset, limit.

local time = call('TIME')
local now = string.format('%s%06d', time[1], time[2])
return {
  now,
  records(call('ZRANGE', DUE, '-inf', now, 'BYSCORE', 'LIMIT', ARGV[1], ARGV[2])),
  records(call('ZRANGE', IDS, '[lease:', '(lease:\255', 'BYLEX')),
  call('SMEMBERS', HOLDERS),
}
