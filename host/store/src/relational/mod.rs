//! What the PostgreSQL and MySQL back ends share.

mod connections;
mod row;

pub use self::connections::Connections;
pub use self::row::{Row, only};
