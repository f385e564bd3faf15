//! Everything that knows format 1: from its records to those of format 2.

pub mod deployments;
