package host

import (
	"time"

	"wasmcron/internal/abi"
)

// The size of the WIT type `entry`.
const entryBytes = 56

// An empty time zone or input is none.
func ScheduleSet(job, key, expression, timezone, input string) error {
	if err := checkText("the job, key, schedule, time zone or input", job, key, expression, timezone, input); err != nil {
		return err
	}
	reply := abi.Begin()
	defer abi.End()
	schedulesSet(job, key, expression, timezone != "", timezone, input != "", input, reply)
	return reply.Err(4)
}

func ScheduleGet(job, key string) (*Schedule, error) {
	if err := checkText("the job or key", job, key); err != nil {
		return nil, err
	}
	reply := abi.Begin()
	defer abi.End()
	schedulesGet(job, key, reply)
	if err := reply.Err(8); err != nil || (reply+8).Tag() == 0 {
		return nil, err
	}
	return new(entry(reply + 16)), nil
}

// An empty after is none.
func SchedulePage(job, prefix, after string, limit uint32) ([]Schedule, error) {
	if err := checkText("the job, prefix or key", job, prefix, after); err != nil {
		return nil, err
	}
	reply := abi.Begin()
	defer abi.End()
	schedulesPage(job, prefix, after != "", after, limit, reply)
	if err := reply.Err(4); err != nil {
		return nil, err
	}
	return abi.List(reply+4, entryBytes, entry), nil
}

func SchedulePause(job, key string) (bool, error) { return editSchedule(schedulesPause, job, key) }

func ScheduleResume(job, key string) (bool, error) { return editSchedule(schedulesResume, job, key) }

func ScheduleDelete(job, key string) (bool, error) { return editSchedule(schedulesDelete, job, key) }

func editSchedule(edit func(job, key string, reply abi.Address), job, key string) (bool, error) {
	if err := checkText("the job or key", job, key); err != nil {
		return false, err
	}
	reply := abi.Begin()
	defer abi.End()
	edit(job, key, reply)
	err := reply.Err(4)
	return err == nil && (reply+4).Tag() != 0, err
}

func entry(at abi.Address) Schedule {
	schedule := Schedule{
		Key:      at.Text(),
		Schedule: (at + 8).Text(),
		Timezone: (at + 16).Text(),
		Input:    (at + 24).OptionalText(),
		Paused:   (at + 36).Tag() != 0,
	}
	if (at + 40).Tag() != 0 {
		schedule.Next = time.UnixMilli(int64((at + 48).Uint64())).UTC()
	}
	return schedule
}
