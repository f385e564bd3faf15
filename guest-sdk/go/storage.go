package wasmcron

import "wasmcron/internal/host"

// A Checkpoint is one value per run, of up to 256 KiB.
type Checkpoint struct{}

// Get returns the value that was last saved in this run. It is nil only if there is none.
func (Checkpoint) Get() ([]byte, error) { return host.CheckpointGet() }

// Revision returns the revision of the job that saved the value. It is empty if there is none.
func (Checkpoint) Revision() (string, error) { return host.CheckpointRevision() }

// Set saves the value for the next attempt. In an attempt that was superseded it never returns.
func (Checkpoint) Set(value []byte) error { return host.CheckpointSet(value) }

// State is a job's values by key, of up to 256 KiB each. A key is 1 to 256 bytes long and holds no control character.
type State struct{}

// Get returns the key's value. It is nil only if there is none.
func (State) Get(key string) ([]byte, error) { return host.StateGet(key) }

// Set saves the value for later attempts and runs. In an attempt that was superseded it never returns.
func (State) Set(key string, value []byte) error { return host.StateSet(key, value) }

// Delete removes the key. It is no error if the key has no value.
func (State) Delete(key string) error { return host.StateDelete(key) }
