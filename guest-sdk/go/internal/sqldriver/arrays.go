package sqldriver

import (
	"database/sql/driver"
	"encoding/hex"
	"encoding/json"
	"errors"
	"reflect"
	"time"
	"unicode/utf8"

	"wasmcron/internal/host"
)

// asList reports whether a parameter is a slice or an array that has no other meaning, as bytes and a Valuer have.
func asList(value any) (reflect.Value, bool) {
	_, isValuer := value.(driver.Valuer)
	list := reflect.ValueOf(value)
	return list, !isValuer && (list.Kind() == reflect.Slice || list.Kind() == reflect.Array) && !holdsBytes(list.Type())
}

func holdsBytes(list reflect.Type) bool { return list.Elem().Kind() == reflect.Uint8 }

// arrayParameter returns JSON, which the host turns into an array where PostgreSQL expects one. A nil slice is NULL.
func arrayParameter(list reflect.Value) (any, error) {
	if list.Kind() == reflect.Slice && list.IsNil() {
		return nil, nil
	}
	elements, err := forJSON(list.Interface())
	if err != nil {
		return nil, err
	}
	text, err := json.Marshal(elements)
	return host.JSON(text), err
}

// forJSON turns what JSON has no type for into a string that PostgreSQL reads as that type.
func forJSON(value any) (_ any, err error) {
	if list, ok := asList(value); ok {
		elements := make([]any, list.Len())
		for i := 0; i < len(elements) && err == nil; i++ {
			elements[i], err = forJSON(list.Index(i).Interface())
		}
		return elements, err
	}
	switch value.(type) {
	case json.Number, json.RawMessage:
		return value, nil
	}
	value, err = driver.DefaultParameterConverter.ConvertValue(value)
	switch value := value.(type) {
	case []byte:
		if value == nil {
			return nil, nil
		}
		return `\x` + hex.EncodeToString(value), nil
	case time.Time:
		return value.UTC().Truncate(time.Microsecond), nil
	case string:
		if !utf8.ValidString(value) {
			return nil, errors.New("an element is not valid UTF-8; pass it as []byte")
		}
	}
	return value, err
}
