-- Starts every script that needs the current format. `prelude.lua` comes before it.

if format ~= CURRENT then
  return redis.error_reply('OUTDATED the namespace has yet to be upgraded')
end
