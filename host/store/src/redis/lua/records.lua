-- Reads records.
--
-- ARGV: 'get' and ids | 'held', holder, limit | 'range', from, to, limit | 'count', from, to.

local how = table.remove(ARGV, 1)
if how == 'get' then
  return records(ARGV)
elseif how == 'held' then
  return records(call('SRANDMEMBER', HELD .. ARGV[1], ARGV[2]))
elseif how == 'range' then
  return records(call('ZRANGE', IDS, ARGV[1], ARGV[2], 'BYLEX', 'LIMIT', '0', ARGV[3]))
end
return call('ZLEXCOUNT', IDS, ARGV[1], ARGV[2])
