//! From a URL to a store.

use std::sync::Arc;
use std::time::Duration;

use crate::supervised::Supervised;
use crate::url::BackEnd;
use crate::{Result, Store, StoreError, StoreUrl};

const MAX_NAMESPACE: usize = 64;

#[derive(Clone, Debug)]
pub struct Options {
    pub url: StoreUrl,
    /// Deployments that share a store under different namespaces do not see each other.
    pub namespace: String,
    /// Whether to set up what is missing. If not, a missing namespace is [`StoreError::Absent`].
    pub create: bool,
    /// For opening, and for each call after it.
    pub timeout: Duration,
}

impl Default for Options {
    fn default() -> Options {
        Options {
            url: StoreUrl::default(),
            namespace: "default".to_owned(),
            create: false,
            timeout: Duration::from_secs(10),
        }
    }
}

/// Opens a store on connections of its own, which belong to the current runtime. On NATS and RabbitMQ, all that is
/// opened with clones of one URL shares a replica, which has its own thread and connection.
pub async fn open(options: &Options) -> Result<Arc<dyn Store>> {
    check_namespace(&options.namespace)?;
    let store = Supervised::new(options.clone());
    store.back_end().await?;
    Ok(Arc::new(store))
}

/// Like [`open`], but each call tries to open the store until one has.
pub fn open_lazily(options: Options) -> Arc<dyn Store> {
    Arc::new(Supervised::new(options))
}

pub(crate) async fn connect(options: &Options) -> Result<Box<dyn Store>> {
    match options.url.back_end() {
        #[cfg(feature = "sqlite")]
        BackEnd::Sqlite => Ok(Box::new(crate::sqlite::file::open(options).await?)),
        #[cfg(feature = "postgres")]
        BackEnd::Postgres => Ok(Box::new(crate::postgres::Postgres::open(options).await?)),
        #[cfg(feature = "mysql")]
        BackEnd::Mysql => Ok(Box::new(crate::mysql::Mysql::open(options).await?)),
        #[cfg(feature = "redis")]
        BackEnd::Redis => Ok(Box::new(crate::redis::open(options).await?)),
        #[cfg(feature = "libsql")]
        BackEnd::Libsql => Ok(Box::new(crate::libsql::open(options).await?)),
        #[cfg(feature = "nats")]
        BackEnd::Nats => {
            Ok(Box::new(crate::replicated_log::ReplicatedLog::open::<crate::nats::Target>(options).await?))
        }
        #[cfg(feature = "rabbitmq")]
        BackEnd::RabbitMq => {
            Ok(Box::new(crate::replicated_log::ReplicatedLog::open::<crate::rabbitmq::Target>(options).await?))
        }
        #[allow(unreachable_patterns, reason = "only a build that lacks a back end comes here")]
        missing => Err(not_built(missing)),
    }
}

fn not_built(back_end: BackEnd) -> StoreError {
    StoreError::Invalid(format!("this build of wasmcron has no {back_end} back end; use another store or build"))
}

fn check_namespace(name: &str) -> Result<()> {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    if (1..=MAX_NAMESPACE).contains(&name.len()) && name.bytes().all(is_allowed) {
        return Ok(());
    }
    Err(StoreError::Invalid(format!(
        "{name:?} is not a namespace; use 1 to {MAX_NAMESPACE} ASCII letters, digits, '-', '_' or '.'"
    )))
}
