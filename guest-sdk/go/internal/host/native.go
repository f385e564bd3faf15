//go:build !wasip1

package host

import (
	"errors"
	"fmt"
	"os"
	"time"
)

var errNoHost = errors.New("this needs a wasmcron host; run `wasmcron build`, then `wasmcron try`")

func Context() Facts {
	fmt.Fprintln(os.Stderr, errNoHost)
	os.Exit(2)
	return Facts{}
}

func Answer(string, error)            {}
func Stopping() bool                  { return false }
func RetryNever()                     {}
func RetryAfter(uint64)               {}
func Progress(uint64, uint64, uint64) {}
func CloseCursor(uint32)              {}
func More()                           {}

func CheckpointGet() ([]byte, error)      { return nil, errNoHost }
func CheckpointRevision() (string, error) { return "", errNoHost }
func CheckpointSet([]byte) error          { return errNoHost }
func StateGet(string) ([]byte, error)     { return nil, errNoHost }
func StateSet(string, []byte) error       { return errNoHost }
func StateDelete(string) error            { return errNoHost }
func Secret(string) (string, error)       { return "", errNoHost }

func Enqueue(string, string, *uint64, string, bool, string) (string, error) { return "", errNoHost }
func Cancel(string, string) error                                           { return errNoHost }

func ScheduleSet(string, string, string, string, string) error        { return errNoHost }
func ScheduleGet(string, string) (*Schedule, error)                   { return nil, errNoHost }
func SchedulePage(string, string, string, uint32) ([]Schedule, error) { return nil, errNoHost }
func SchedulePause(string, string) (bool, error)                      { return false, errNoHost }
func ScheduleResume(string, string) (bool, error)                     { return false, errNoHost }
func ScheduleDelete(string, string) (bool, error)                     { return false, errNoHost }

func OpenCursor(Statement, time.Time) (Result, error) { return Result{}, errNoHost }
func Fetch(uint32, time.Time) ([]any, error)          { return nil, errNoHost }
func Execute(Statement, time.Time) (uint64, error)    { return 0, errNoHost }
func Begin(string, time.Time) (uint32, error)         { return 0, errNoHost }
func Once(string, string, time.Time) (uint32, error)  { return 0, errNoHost }
func Commit(uint32) error                             { return errNoHost }
func Rollback(uint32) error                           { return errNoHost }
