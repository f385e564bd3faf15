package wasmcron

import (
	"cmp"
	"math"
	"time"

	"wasmcron/internal/host"
)

// Schedules are the schedules that one job has under keys, as for each customer.
type Schedules struct{ job string }

// Schedules returns those of this job, or of one in `allow.jobs`.
func (*Context) Schedules(job string) Schedules { return Schedules{job} }

// ScheduleOptions describes a schedule. Every field may be left out.
type ScheduleOptions struct {
	// Timezone is the zone of the expression. Without it, UTC.
	Timezone string
	// Input is given to each of its runs, and has up to 16 KiB.
	Input string
}

// ListOptions picks a page of schedules. Every field may be left out.
type ListOptions struct {
	// Prefix is what the keys must start with.
	Prefix string
	// After is the last key of the page before.
	After string
	// Limit is from 1 to 1,000. Without it, 1,000.
	Limit int
}

// A Schedule is a keyed schedule as it stands.
type Schedule struct {
	Key, Schedule, Timezone, Input string
	Paused                         bool
	// Next is its next slot, in UTC. It is zero if there is none.
	Next time.Time
}

// Set creates the key's schedule, or changes it. The expression is as in a job file, such as "0 9 * * mon".
func (s Schedules) Set(key, expression string, options ScheduleOptions) error {
	return host.ScheduleSet(s.job, key, expression, options.Timezone, options.Input)
}

// Get returns the key's schedule. It is nil if there is none.
func (s Schedules) Get(key string) (*Schedule, error) {
	found, err := host.ScheduleGet(s.job, key)
	return (*Schedule)(found), err
}

// List returns a page of the schedules, in the order of their keys.
func (s Schedules) List(options ListOptions) ([]Schedule, error) {
	limit := uint32(min(max(cmp.Or(options.Limit, 1000), 0), math.MaxInt32))
	found, err := host.SchedulePage(s.job, options.Prefix, options.After, limit)
	schedules := make([]Schedule, len(found))
	for i := range found {
		schedules[i] = Schedule(found[i])
	}
	return schedules, err
}

// Pause skips the schedule's slots until it is resumed. It reports whether the key has a schedule.
func (s Schedules) Pause(key string) (bool, error) { return host.SchedulePause(s.job, key) }

// Resume ends a pause. It reports whether the key has a schedule.
func (s Schedules) Resume(key string) (bool, error) { return host.ScheduleResume(s.job, key) }

// Delete removes the key's schedule. It reports whether there was one.
func (s Schedules) Delete(key string) (bool, error) { return host.ScheduleDelete(s.job, key) }
