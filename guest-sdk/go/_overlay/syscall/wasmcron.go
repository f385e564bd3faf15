package syscall

// Libraries look for words such as "connection refused", which only WASI's table begins with a capital.
//
//wasmcron:replaces syscall_wasip1.go
func (e Errno) Error() string {
	text := e.stdError()
	if len(text) > 1 && 'A' <= text[0] && text[0] <= 'Z' && text[1] >= 'a' {
		return string(rune(text[0]-'A'+'a')) + text[1:]
	}
	return text
}
