use wasmcron_attempt::Secrets;

use super::{Guest, wit};

impl wit::secrets::Host for Guest {
    fn get(&mut self, name: String) -> Result<String, String> {
        if let Some((_, value)) = self.secrets.iter().find(|(granted, _)| *granted == name) {
            return Ok(value.clone());
        }
        Secrets::check_name(&name)?;
        if let Some(bound) = self.grants.secret_headers.iter().find(|bound| bound.secret == name) {
            return Err(format!(
                "the host adds the secret {name} to requests to {}, and a handler cannot read it",
                bound.origin
            ));
        }
        let names: Vec<&String> = self.secrets.iter().map(|(name, _)| name).chain([&name]).collect();
        Err(format!("the secret {name} is not granted; put this in the job file: secrets = {names:?}"))
    }
}
