-- Returns the clock, the due records, the next due time, the leases and the holders.
--
-- ARGV: offset, limit.

local time = call('TIME')
local now = string.format('%s%06d', time[1], time[2])

-- Records of the inbox come without their bodies, which may be large.
local due, with_body = call('ZRANGE', DUE, '-inf', now, 'BYSCORE', 'LIMIT', ARGV[1], ARGV[2]), {}
for n, id in ipairs(due) do
  with_body[n] = sub(id, 1, 6) == 'inbox:' and '' or id
end
local bodies = get_all(BODIES, with_body)
for n, id in ipairs(with_body) do
  if id == '' then
    bodies[n] = ''
  end
end

return {
  now,
  { due, get_all(HEADS, due), bodies },
  call('ZRANGE', DUE, '(' .. now, '+inf', 'BYSCORE', 'LIMIT', 0, 1, 'WITHSCORES')[2] or false,
  records(call('ZRANGE', IDS, '[lease:', '(lease:\255', 'BYLEX')),
  call('SMEMBERS', HOLDERS),
}
