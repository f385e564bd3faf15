-- The keys of a namespace. All start with `wasmcron:{NAMESPACE}:`, and so share one cluster slot.
-- `codec.rs` spells out ids, heads and rows. An "ordered set" is a sorted set whose scores are all 0.

local FORMAT = KEYS[1] -- string: the version of this layout
local CURRENT = '2'
local PREFIX = string.sub(FORMAT, 1, -#'format' - 1)

-- Heads are apart from bodies so that checking a version copies little into Lua.
local HEADS = PREFIX .. 'heads' -- hash: record id -> version, due time, holder
local BODIES = PREFIX .. 'bodies' -- hash: record id -> body
local IDS = PREFIX .. 'ids' -- ordered set of record ids
local DUE = PREFIX .. 'due' -- sorted set of record ids, scored by due time
local HOLDERS = PREFIX .. 'holders' -- set of holders
local HELD = PREFIX .. 'held:' -- for each holder, a set of record ids

local RUNS = PREFIX .. 'runs' -- hash: run id -> row, unless it is running
local ATTACHED = PREFIX .. 'attached:' -- for each run, a hash: name -> body

-- Running rows are few and soon replaced, so they are kept apart and in no index, and a query reads them all.
local AT_WORK = PREFIX .. 'running' -- hash: run id -> row
-- For each other status, an ordered set of `slot id`.
local BY_STATUS = PREFIX .. 'status:'
-- For each job, an ordered set of
--   `status slot id`, for queries.
--   `+key NUL status slot id`, for queries by key.
--   `ENDED ended id status slot +key`, for pruning rows. The last part is there only if the row has a key.
--   `LOGGED ended id`, for pruning logs.
local BY_JOB = PREFIX .. 'job:'
-- An ordered set of every job's members for queries by key.
local BY_KEY = PREFIX .. 'keyed'

-- These count the logs of ended rows.
local LOG_SIZES = PREFIX .. 'log-sizes' -- hash: run id -> bytes, if it has a log
local LOG_TOTALS = PREFIX .. 'log-totals' -- hash: job -> bytes, unless those are 0
-- These tell which runs may have a log that is yet to be counted, so that no other is searched when it ends.
local UNCOUNTED = PREFIX .. 'uncounted' -- hash: run id -> nothing
local UPGRADED_AT = PREFIX .. 'upgraded-at' -- string: when format 1 ended, which noted no logs; missing if it never began

local WAITING, RUNNING, SUCCEEDED, FAILED = 'w', 'r', 's', 'f'
-- ENDED sorts before all other members.
local ENDED, LOGGED = '!', '#'
