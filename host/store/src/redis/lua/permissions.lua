-- Starts every script that writes: a command that was refused halfway would leave half a write.

-- Each command that some script calls, with the least number of arguments that it takes.
for command, count in pairs({
  GET = 1, SET = 2, UNLINK = 1, TIME = 0,
  HKEYS = 1, HMGET = 2, HSET = 3, HDEL = 2,
  SCARD = 1, SMEMBERS = 1, SRANDMEMBER = 1, SADD = 2, SREM = 2,
  ZLEXCOUNT = 3, ZRANGE = 3, ZADD = 3, ZREM = 2,
}) do
  if not redis.acl_check_cmd(command, unpack({ HEADS, HEADS, HEADS }, 1, count)) then
    return redis.error_reply('NOPERM this user may not run ' .. command .. ' on ' .. PREFIX .. '*')
  end
end
