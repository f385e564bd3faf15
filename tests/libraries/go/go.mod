module handler/conformance

go 1.26

require wasmcron v0.0.0

// `wasmcron build` keeps the SDK here.
replace wasmcron => ./.wasmcron/sdk/go
