//! Drives the production protocol through seeded faults.
