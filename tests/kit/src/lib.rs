//! What the tests of several crates share.
//!
//! | item | job |
//! |---|---|
//! | [`cap!`] | bounds a test's memory and time |
//! | [`limit`] | a limit's value, as the manual states it |
//! | [`mangled`] | seeded, arbitrary text for a parser |
//! | [`manual`] | the pages of the manual, and the examples in them |

pub mod cap;
pub mod limits;
mod mangle;
pub mod manual;

pub use limits::limit;
pub use mangle::mangled;
