package sql

// The SDK's dates and arrays choose their form by what they are scanned into.
//
//wasmcron:replaces convert.go
func convertAssignRows(dest, src any, rows *Rows) error {
	value, ok := src.(interface {
		AssignTo(dest any, assign func(dest, src any) error) error
	})
	if !ok {
		return stdConvertAssignRows(dest, src, rows)
	}
	return value.AssignTo(dest, func(dest, src any) error { return convertAssignRows(dest, src, rows) })
}
