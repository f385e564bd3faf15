package sqldriver

import (
	"encoding/json"
	"fmt"
	"reflect"
	"strings"
	"time"

	"wasmcron/internal/host"
)

// A driver gives one value for each column, but a date fits both a string and a time.Time, and an array both a string
// and a slice. So these types choose by the destination, in AssignTo, which _overlay/database/sql calls.
type (
	date  string
	array host.Array
	// MySQL and SQLite keep an array as JSON, in a string or in bytes.
	jsonArray struct {
		text  string
		plain any
	}
)

// An assigner is how database/sql stores a plain value.
type assigner = func(destination, source any) error

func scannable(value any) any {
	switch cell := value.(type) {
	case host.Date:
		return date(cell)
	case host.Array:
		return array(cell)
	case host.JSON:
		return mayBeArray(string(cell), []byte(cell))
	case string:
		return mayBeArray(cell, value)
	}
	return value
}

func mayBeArray(text string, plain any) any {
	if strings.HasPrefix(text, "[") {
		return jsonArray{text, plain}
	}
	return plain
}

func (d date) AssignTo(destination any, assign assigner) error {
	if assign(destination, string(d)) == nil {
		return nil
	}
	midnight, err := time.Parse(time.DateOnly, string(d))
	if err != nil {
		return err
	}
	return assign(destination, midnight)
}

func (a jsonArray) AssignTo(destination any, assign assigner) error {
	if _, ok := asSlice(destination); ok {
		return json.Unmarshal([]byte(a.text), destination)
	}
	return assign(destination, a.plain)
}

func (a array) AssignTo(destination any, assign assigner) error {
	slice, ok := asSlice(destination)
	switch {
	case !ok && a.Text == "":
		return fmt.Errorf("the array has more dimensions than fit, and %T is no slice", destination)
	case !ok:
		return assign(destination, a.Text)
	}
	elements := reflect.MakeSlice(slice.Type(), len(a.Elements), len(a.Elements))
	for i, element := range a.Elements {
		if err := assign(elements.Index(i).Addr().Interface(), scannable(element)); err != nil {
			return fmt.Errorf("element %d: %w", i+1, err)
		}
	}
	slice.Set(elements)
	return nil
}

// asSlice returns the slice that a destination points to, unless that is bytes or scans by itself.
func asSlice(destination any) (reflect.Value, bool) {
	_, isScanner := destination.(interface{ Scan(any) error })
	slice := reflect.Indirect(reflect.ValueOf(destination))
	return slice, !isScanner && slice.CanSet() && slice.Kind() == reflect.Slice && !holdsBytes(slice.Type())
}
