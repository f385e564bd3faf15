-- Starts every script that works on a namespace. `keys.lua` comes before it.
--
-- A script that fails is not rolled back, so each decides what lands before its first write.
-- Versions and instants stay strings, because a Lua number cannot hold them.

local call, sub, byte, decode = redis.call, string.sub, string.byte, struct.unpack

-- The store was emptied, or a later release upgraded it. The client connects again, which finds out which.
local format = call('GET', FORMAT)
if tonumber(format) ~= 2 and tonumber(format) ~= 1 then
  return redis.error_reply('REOPEN the namespace has changed')
end

-- `unpack` fails near 8,000 values. The chunk is even, so that it splits no pair.
local CHUNK = 4000

---Runs a variadic command on any number of arguments, none included.
---@param command string
---@param key string
---@param arguments string[]
local function call_all(command, key, arguments)
  for first = 1, #arguments, CHUNK do
    call(command, key, unpack(arguments, first, math.min(first + CHUNK - 1, #arguments)))
  end
end

---@param key string
---@param fields string[]
---@return (string|false)[]
local function get_all(key, fields)
  if #fields <= CHUNK then
    return fields[1] and call('HMGET', key, unpack(fields)) or {}
  end
  local values = {}
  for first = 1, #fields, CHUNK do
    for n, value in ipairs(call('HMGET', key, unpack(fields, first, math.min(first + CHUNK - 1, #fields)))) do
      values[first + n - 1] = value
    end
  end
  return values
end

---@param ids string[]
---@return table
local function records(ids)
  return { ids, get_all(HEADS, ids), get_all(BODIES, ids) }
end

---Whether `a` sorts after `b`, byte by byte. Lua's `>` goes by the server's locale.
---@param a string
---@param b string
---@return boolean
local function sorts_after(a, b)
  for at = 1, #a do
    local mine, theirs = byte(a, at), byte(b, at)
    if mine ~= theirs then
      return not theirs or mine > theirs
    end
  end
  return false
end

---A table of lists, each of which appears when it is first used.
---@return table<string, string[]>
local function lists()
  return setmetatable({}, {
    __index = function(all, name)
      all[name] = {}
      return all[name]
    end,
  })
end
