package host

import "wasmcron/internal/abi"

func CheckpointGet() ([]byte, error) {
	reply := abi.Begin()
	defer abi.End()
	checkpointGet(reply)
	return valueOrError(reply)
}

func CheckpointRevision() (string, error) {
	reply := abi.Begin()
	defer abi.End()
	checkpointRevision(reply)
	if err := reply.Err(4); err != nil {
		return "", err
	}
	return (reply + 4).OptionalText(), nil
}

func CheckpointSet(value []byte) error {
	reply := abi.Begin()
	defer abi.End()
	checkpointSet(abi.Borrow(value), reply)
	return reply.Err(4)
}

func StateGet(key string) ([]byte, error) {
	if err := checkText("the key", key); err != nil {
		return nil, err
	}
	reply := abi.Begin()
	defer abi.End()
	stateGet(key, reply)
	return valueOrError(reply)
}

func StateSet(key string, value []byte) error {
	if err := checkText("the key", key); err != nil {
		return err
	}
	reply := abi.Begin()
	defer abi.End()
	stateSet(key, abi.Borrow(value), reply)
	return reply.Err(4)
}

func StateDelete(key string) error {
	if err := checkText("the key", key); err != nil {
		return err
	}
	reply := abi.Begin()
	defer abi.End()
	stateDelete(key, reply)
	return reply.Err(4)
}

// The reply is a result<option<list<u8>>, string>.
func valueOrError(reply abi.Address) ([]byte, error) {
	if err := reply.Err(4); err != nil || (reply+4).Tag() == 0 {
		return nil, err
	}
	return (reply + 8).Bytes(), nil
}
