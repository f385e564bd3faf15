//! Safe defaults for reaching a database, which the store and handlers' SQL share.
//!
//! | module | job |
//! |---|---|
//! | `tls` | how far a server is verified, and against which authorities |
//! | `postgres`, `mysql` | apply that to sqlx's options |
//! | `file` | creates a SQLite database for its owner alone |

pub mod file;
#[cfg(feature = "mysql")]
pub mod mysql;
#[cfg(feature = "postgres")]
pub mod postgres;
pub mod tls;
