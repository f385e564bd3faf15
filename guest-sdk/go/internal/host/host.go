// Package host has a function for each import of wit/handler.wit. Outside WebAssembly they fail, or do nothing.
package host

import (
	"fmt"
	"strings"
	"time"
	"unicode/utf8"
)

// Facts is what the interface `context` tells of an attempt. An absent text is empty.
type Facts struct {
	Job, Run, Slot, Host, Revision, Input, Parameter, Key, Group string
	Fence                                                        uint64
	Attempt, Shard, Shards                                       uint32
}

// A Schedule is an `entry` of the interface `schedules`. An absent input is empty, and an absent slot is zero.
type Schedule struct {
	Key, Schedule, Timezone, Input string
	Paused                         bool
	Next                           time.Time
}

// A Statement is one call to a database. Transaction 0 is none.
// A value is nil, or a bool, int64, float64, string, []byte, time.Time, Decimal or JSON.
type Statement struct {
	Database    string
	Transaction uint32
	Text        string
	Values      []any
}

type (
	Decimal string
	JSON    string
	// A Date is as in 2027-01-04.
	Date string
)

// An Array has its Text, in the database's own spelling, unless it is within another.
type Array struct {
	Elements []any
	Text     string
}

// A Result is the first rows of a query's result. Cursor 0 means that there are no others.
// A value is nil, or a bool, int64, float64, string, []byte, time.Time, JSON, Date or Array.
type Result struct {
	Columns []string
	Values  []any
	Cursor  uint32
}

// The host traps on a string that is not UTF-8. A name or a value must arrive unchanged, so it is refused here.
func checkText(what string, texts ...string) error {
	for _, text := range texts {
		if !utf8.ValidString(text) {
			return fmt.Errorf("%s is not valid UTF-8", what)
		}
	}
	return nil
}

// readable is for text that only people read.
func readable(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
