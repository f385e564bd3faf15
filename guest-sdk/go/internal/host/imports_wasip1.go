package host

import "wasmcron/internal/abi"

//go:wasmimport wasmcron:handler/context@0.1.0 job
func contextJob(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 run
func contextRun(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 slot
func contextSlot(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 attempt
func contextAttempt() uint32

//go:wasmimport wasmcron:handler/context@0.1.0 fence
func contextFence() uint64

//go:wasmimport wasmcron:handler/context@0.1.0 shard
func contextShard() uint32

//go:wasmimport wasmcron:handler/context@0.1.0 shards
func contextShards() uint32

//go:wasmimport wasmcron:handler/context@0.1.0 host
func contextHost(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 input
func contextInput(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 stopping
func contextStopping() bool

//go:wasmimport wasmcron:handler/context@0.1.0 revision
func contextRevision(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 parameter
func contextParameter(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 key
func contextKey(reply abi.Address)

//go:wasmimport wasmcron:handler/context@0.1.0 group
func contextGroup(reply abi.Address)

//go:wasmimport wasmcron:handler/log@0.1.0 debug
func logDebug(message string)

//go:wasmimport wasmcron:handler/log@0.1.0 info
func logInfo(message string)

//go:wasmimport wasmcron:handler/log@0.1.0 warn
func logWarn(message string)

//go:wasmimport wasmcron:handler/log@0.1.0 error
func logError(message string)

//go:wasmimport wasmcron:handler/retry@0.1.0 never
func retryNever()

//go:wasmimport wasmcron:handler/retry@0.1.0 after
func retryAfter(milliseconds uint64)

//go:wasmimport wasmcron:handler/checkpoint@0.1.0 get
func checkpointGet(reply abi.Address)

//go:wasmimport wasmcron:handler/checkpoint@0.1.0 revision
func checkpointRevision(reply abi.Address)

//go:wasmimport wasmcron:handler/checkpoint@0.1.0 set
func checkpointSet(value string, reply abi.Address)

//go:wasmimport wasmcron:handler/state@0.1.0 get
func stateGet(key string, reply abi.Address)

//go:wasmimport wasmcron:handler/state@0.1.0 set
func stateSet(key, value string, reply abi.Address)

//go:wasmimport wasmcron:handler/state@0.1.0 delete
func stateDelete(key string, reply abi.Address)

//go:wasmimport wasmcron:handler/secrets@0.1.0 get
func secretsGet(name string, reply abi.Address)

//go:wasmimport wasmcron:handler/runs@0.1.0 enqueue-with
func runsEnqueueWith(job string, hasInput bool, input string, hasAt bool, at uint64, hasKey bool, key string, replace, hasGroup bool, group string, reply abi.Address)

//go:wasmimport wasmcron:handler/runs@0.1.0 cancel
func runsCancel(job, key string, reply abi.Address)

//go:wasmimport wasmcron:handler/schedules@0.1.0 set
func schedulesSet(job, key, schedule string, hasTimezone bool, timezone string, hasInput bool, input string, reply abi.Address)

//go:wasmimport wasmcron:handler/schedules@0.1.0 get
func schedulesGet(job, key string, reply abi.Address)

//go:wasmimport wasmcron:handler/schedules@0.1.0 page
func schedulesPage(job, prefix string, hasAfter bool, after string, limit uint32, reply abi.Address)

//go:wasmimport wasmcron:handler/schedules@0.1.0 pause
func schedulesPause(job, key string, reply abi.Address)

//go:wasmimport wasmcron:handler/schedules@0.1.0 resume
func schedulesResume(job, key string, reply abi.Address)

//go:wasmimport wasmcron:handler/schedules@0.1.0 delete
func schedulesDelete(job, key string, reply abi.Address)

//go:wasmimport wasmcron:handler/progress@0.1.0 report
func progressReport(done, failed uint64, hasTotal bool, total uint64)

//go:wasmimport wasmcron:handler/progress@0.1.0 more
func progressMore()

//go:wasmimport wasmcron:handler/sql@0.1.0 open-cursor
func sqlOpenCursor(database string, transaction uint32, statement string, values abi.Address, count uint32, reply abi.Address)

//go:wasmimport wasmcron:handler/sql@0.1.0 fetch
func sqlFetch(cursor uint32, reply abi.Address)

//go:wasmimport wasmcron:handler/sql@0.1.0 close-cursor
func sqlCloseCursor(cursor uint32)

//go:wasmimport wasmcron:handler/sql@0.1.0 set-timeout
func sqlSetTimeout(milliseconds uint64)

//go:wasmimport wasmcron:handler/sql@0.1.0 execute
func sqlExecute(database string, transaction uint32, statement string, values abi.Address, count uint32, reply abi.Address)

//go:wasmimport wasmcron:handler/sql@0.1.0 begin
func sqlBegin(database string, reply abi.Address)

//go:wasmimport wasmcron:handler/sql@0.1.0 once
func sqlOnce(database, step string, reply abi.Address)

//go:wasmimport wasmcron:handler/sql@0.1.0 commit
func sqlCommit(transaction uint32, reply abi.Address)

//go:wasmimport wasmcron:handler/sql@0.1.0 rollback
func sqlRollback(transaction uint32, reply abi.Address)
