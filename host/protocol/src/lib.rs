//! Every scheduling decision, as pure state machines.

mod policy;

pub use policy::{Definition, Missed, Overlap, Policy};
