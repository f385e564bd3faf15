package host

import (
	_ "unsafe" // for go:linkname

	"wasmcron/internal/abi"
)

var answer struct {
	failed bool
	text   string
}

// Answer sets what the export returns, once main has.
func Answer(result string, err error) {
	answer.failed, answer.text = err != nil, result
	if err != nil {
		answer.text = err.Error()
	}
}

// Go initializes the packages of a library, but does not call its main.
//
//go:linkname programMain main.main
func programMain()

//go:wasmexport run
func run() abi.Address {
	programMain()
	// No End: the host reads this after the return, and no call follows.
	result := abi.Begin()
	*abi.At[uint8](result) = flag(answer.failed)
	abi.Store(result+4, readable(answer.text))
	return result
}

func flag(set bool) uint8 {
	if set {
		return 1
	}
	return 0
}
