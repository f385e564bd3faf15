//! Tests with real processes, signals, handlers and store servers.
