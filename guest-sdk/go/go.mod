module wasmcron

go 1.26
