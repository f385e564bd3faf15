use wasmcron_attempt::ServiceError;

use super::{Guest, Reply, check_size, reply, wit};
use crate::bounds::KEY_BYTES;

impl wit::state::Host for Guest {
    async fn get(&mut self, key: String) -> Reply<Option<Vec<u8>>> {
        let services = &self.services;
        reply(async { services.state(checked(&key)?).await }).await
    }

    async fn set(&mut self, key: String, value: Vec<u8>) -> Reply<()> {
        let services = &self.services;
        reply(async {
            check_size("a state value", &value)?;
            services.save_state(checked(&key)?, Some(value)).await
        })
        .await
    }

    async fn delete(&mut self, key: String) -> Reply<()> {
        let services = &self.services;
        reply(async { services.save_state(checked(&key)?, None).await }).await
    }
}

fn checked(key: &str) -> Result<&str, ServiceError> {
    if !(1..=KEY_BYTES).contains(&key.len()) {
        Err(ServiceError::Refused(format!("a state key must be 1 to {KEY_BYTES} bytes long, not {}", key.len())))
    } else if key.contains(char::is_control) {
        Err(ServiceError::Refused(format!("the state key {key:?} must not hold a control character")))
    } else {
        Ok(key)
    }
}
