package host

import "wasmcron/internal/abi"

func Context() Facts {
	reply := abi.Begin()
	defer abi.End()
	ask := func(question func(abi.Address)) abi.Address {
		question(reply)
		return reply
	}
	return Facts{
		Job:       ask(contextJob).Text(),
		Run:       ask(contextRun).Text(),
		Host:      ask(contextHost).Text(),
		Revision:  ask(contextRevision).Text(),
		Input:     ask(contextInput).OptionalText(),
		Parameter: ask(contextParameter).OptionalText(),
		Key:       ask(contextKey).OptionalText(),
		Group:     ask(contextGroup).OptionalText(),
		Slot:      ask(contextSlot).Text(),
		Fence:     contextFence(),
		Attempt:   contextAttempt(),
		Shard:     contextShard(),
		Shards:    contextShards(),
	}
}

func Stopping() bool { return contextStopping() }

func RetryNever() { retryNever() }

func RetryAfter(milliseconds uint64) { retryAfter(milliseconds) }

// A total of 0 is none.
func Progress(done, failed, total uint64) { progressReport(done, failed, total != 0, total) }

func More() { progressMore() }

func Secret(name string) (string, error) {
	if err := checkText("the secret's name", name); err != nil {
		return "", err
	}
	reply := abi.Begin()
	defer abi.End()
	secretsGet(name, reply)
	return textOrError(reply)
}

// An empty input, key or group is none.
func Enqueue(job, input string, atUnixMilli *uint64, key string, replace bool, group string) (string, error) {
	if err := checkText("the job, input, key or group", job, input, key, group); err != nil {
		return "", err
	}
	var at uint64
	if atUnixMilli != nil {
		at = *atUnixMilli
	}
	reply := abi.Begin()
	defer abi.End()
	runsEnqueueWith(job, input != "", input, atUnixMilli != nil, at, key != "", key, replace, group != "", group, reply)
	return textOrError(reply)
}

func Cancel(job, key string) error {
	if err := checkText("the job or key", job, key); err != nil {
		return err
	}
	reply := abi.Begin()
	defer abi.End()
	runsCancel(job, key, reply)
	return reply.Err(4)
}

func textOrError(reply abi.Address) (string, error) {
	if err := reply.Err(4); err != nil {
		return "", err
	}
	return (reply + 4).Text(), nil
}
