//! What the PostgreSQL and MySQL back ends share.

mod address;
mod connections;
mod row;

pub use self::address::check_url;
pub use self::connections::Connections;
pub use self::row::{Row, only};
