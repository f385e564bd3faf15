-- The keys of a namespace. All start with `wasmcron:{NAMESPACE}:`, and so share one cluster slot.
-- `codec.rs` spells out ids, heads and rows. An "ordered set" is a sorted set whose scores are all 0.

local FORMAT = KEYS[1] -- string: the version of this layout
local PREFIX = string.sub(FORMAT, 1, -#'format' - 1)

-- Heads are apart from bodies so that checking a version copies little into Lua, and an ordinary run rewrites no body.
local HEADS = PREFIX .. 'heads' -- hash: record id -> version, due time, holder, and a job's first line
local BODIES = PREFIX .. 'bodies' -- hash: record id -> the rest of its body
local IDS = PREFIX .. 'ids' -- ordered set of record ids
local DUE = PREFIX .. 'due' -- sorted set of record ids, scored by due time
local HOLDERS = PREFIX .. 'holders' -- set of holders
local HELD = PREFIX .. 'held:' -- for each holder, a set of record ids

local RUNS = PREFIX .. 'runs' -- hash: run id -> row
local ATTACHED = PREFIX .. 'attached:' -- for each run, a hash: name -> body

-- For each status, an ordered set of `slot id`. For running rows it is `slot id job`.
local BY_STATUS = PREFIX .. 'status:'
-- For each job, an ordered set of `status slot id`, for queries, and of `ENDED ended id status slot`, for pruning.
-- A call for one job cannot be shared with the rest of a commit, so running rows, which are few and brief, stay out.
local BY_JOB = PREFIX .. 'job:'

local WAITING, RUNNING, SUCCEEDED, FAILED = 'w', 'r', 's', 'f'
-- Sorts before every status.
local ENDED = '!'
