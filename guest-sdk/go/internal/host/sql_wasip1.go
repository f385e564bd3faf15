package host

import (
	"fmt"
	"math"
	"time"
	"unicode/utf8"

	"wasmcron/internal/abi"
)

// The cases of the variant `cell`. Those of `value` are the first ten.
const (
	tagNull = iota
	tagBoolean
	tagInteger
	tagReal
	tagText
	tagBytes
	tagDecimal
	tagTimestamp
	tagUUID
	tagJSON
	tagDate
	tagArray
)

const valueBytes, cellBytes, stringBytes = 16, 24, 8

// setDeadline bounds the next call, unless the deadline is zero. Call it after abi.Begin, so that no other goroutine's
// call comes between.
func setDeadline(deadline time.Time) {
	if !deadline.IsZero() {
		sqlSetTimeout(uint64(max(time.Until(deadline).Milliseconds(), 0)) + 1)
	}
}

func OpenCursor(s Statement, deadline time.Time) (Result, error) {
	reply := abi.Begin()
	defer abi.End()
	values, err := s.store()
	if err != nil {
		return Result{}, err
	}
	setDeadline(deadline)
	sqlOpenCursor(s.Database, s.Transaction, s.Text, values, uint32(len(s.Values)), reply)
	if err := reply.Err(4); err != nil {
		return Result{}, err
	}
	return Result{abi.List(reply+4, stringBytes, abi.Address.Text), loadCells(reply + 12), (reply + 20).Uint32()}, nil
}

// Fetch returns no values at the end. That closes the cursor, as an error does.
func Fetch(cursor uint32, deadline time.Time) ([]any, error) {
	reply := abi.Begin()
	defer abi.End()
	setDeadline(deadline)
	sqlFetch(cursor, reply)
	if err := reply.Err(4); err != nil {
		return nil, err
	}
	return loadCells(reply + 4), nil
}

func CloseCursor(cursor uint32) { sqlCloseCursor(cursor) }

func Execute(s Statement, deadline time.Time) (uint64, error) {
	reply := abi.Begin()
	defer abi.End()
	values, err := s.store()
	if err != nil {
		return 0, err
	}
	setDeadline(deadline)
	sqlExecute(s.Database, s.Transaction, s.Text, values, uint32(len(s.Values)), reply)
	if err := reply.Err(8); err != nil {
		return 0, err
	}
	return (reply + 8).Uint64(), nil
}

func Begin(database string, deadline time.Time) (uint32, error) {
	if err := checkText("the database's name", database); err != nil {
		return 0, err
	}
	reply := abi.Begin()
	defer abi.End()
	setDeadline(deadline)
	sqlBegin(database, reply)
	return transactionOrError(reply)
}

// Once returns 0 if the step has already committed.
func Once(database, step string, deadline time.Time) (uint32, error) {
	if err := checkText("the database's name or the step", database, step); err != nil {
		return 0, err
	}
	reply := abi.Begin()
	defer abi.End()
	setDeadline(deadline)
	sqlOnce(database, step, reply)
	return transactionOrError(reply)
}

func Commit(transaction uint32) error {
	reply := abi.Begin()
	defer abi.End()
	sqlCommit(transaction, reply)
	return reply.Err(4)
}

func Rollback(transaction uint32) error {
	reply := abi.Begin()
	defer abi.End()
	sqlRollback(transaction, reply)
	return reply.Err(4)
}

func transactionOrError(reply abi.Address) (uint32, error) {
	if err := reply.Err(4); err != nil {
		return 0, err
	}
	return (reply + 4).Uint32(), nil
}

// store returns the address of the values.
func (s Statement) store() (abi.Address, error) {
	if err := checkText("the database's name or the statement", s.Database, s.Text); err != nil {
		return 0, err
	}
	values := abi.Allocate(uintptr(len(s.Values)) * valueBytes)
	for i, value := range s.Values {
		if problem := storeValue(values+abi.Address(i)*valueBytes, value); problem != "" {
			return 0, fmt.Errorf("parameter %d %s", i+1, problem)
		}
	}
	return values, nil
}

func storeValue(a abi.Address, value any) (problem string) {
	number := func(tag uint8, bits uint64) { *abi.At[uint8](a), *abi.At[uint64](a + 8) = tag, bits }
	text := func(tag uint8, text string) {
		*abi.At[uint8](a) = tag
		abi.Store(a+8, text)
		if tag != tagBytes && !utf8.ValidString(text) {
			problem = "is not valid UTF-8; pass it as []byte"
		}
	}
	switch value := value.(type) {
	case nil:
		number(tagNull, 0)
	case bool:
		number(tagBoolean, uint64(flag(value)))
	case int64:
		number(tagInteger, uint64(value))
	case float64:
		number(tagReal, math.Float64bits(value))
	case time.Time:
		// Further out, the microseconds would wrap around.
		if year := value.UTC().Year(); year < 1 || year > 9999 {
			return "is outside the years 1 to 9999"
		}
		number(tagTimestamp, uint64(value.UnixMicro()))
	case string:
		text(tagText, value)
	case []byte:
		text(tagBytes, abi.Borrow(value))
	case Decimal:
		text(tagDecimal, string(value))
	case JSON:
		text(tagJSON, string(value))
	default:
		return fmt.Sprintf("has the type %T, which no database takes", value)
	}
	return problem
}

func loadCells(list abi.Address) []any {
	next, count := abi.Address(list.Uint32()), (list + 4).Uint32()
	values := make([]any, 0, count)
	for end := next + abi.Address(count)*cellBytes; next < end; {
		values = append(values, loadValue(&next))
	}
	return values
}

// loadValue moves next past the cell, and past an array's elements, which follow it.
func loadValue(next *abi.Address) any {
	a := *next
	*next += cellBytes
	switch payload := a + 8; a.Tag() {
	case tagBoolean:
		return payload.Tag() != 0
	case tagInteger:
		return int64(payload.Uint64())
	case tagReal:
		return math.Float64frombits(payload.Uint64())
	case tagTimestamp:
		return time.UnixMicro(int64(payload.Uint64())).UTC()
	case tagText, tagDecimal, tagUUID:
		return payload.Text()
	case tagBytes:
		return payload.Bytes()
	case tagJSON:
		return JSON(payload.Text())
	case tagDate:
		return Date(payload.Text())
	case tagArray:
		array := Array{make([]any, payload.Uint32()), (payload + 4).Text()}
		for i := range array.Elements {
			array.Elements[i] = loadValue(next)
		}
		return array
	default:
		return nil
	}
}
