// Each case runs in a host, whose input names it, and natively, where the first argument does.
package main

import (
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"runtime"

	"wasmcron"
)

type results = map[string]any

var cases = map[string]func() results{
	"http_client":   httpClient,
	"own_transport": ownTransport,
	"own_tls":       ownTLS,
	"tcp":           tcp,
	"tls":           secured,
	"smtp":          mail,
	"zones":         zones,
	"temp_files":    tempFiles,
	// Only for a host.
	"refusals": refusals,
}

func main() {
	if runtime.GOOS != "wasip1" {
		fmt.Print(run(os.Args[1]))
		return
	}
	wasmcron.Run(func(ctx *wasmcron.Context) (string, error) { return run(ctx.Input), nil })
}

func run(name string) string { return string(must(json.Marshal(cases[name]()))) }

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func address(variable string) string { return "127.0.0.1:" + os.Getenv(variable) }

var ports = regexp.MustCompile(`:[0-9]{2,}`)

// message leaves out the ports, which differ from run to run.
func message(err error) string { return ports.ReplaceAllString(fmt.Sprint(err), ":N") }
