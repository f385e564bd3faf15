use super::{Guest, Reply, check_size, reply, wit};

impl wit::checkpoint::Host for Guest {
    async fn get(&mut self) -> Reply<Option<Vec<u8>>> {
        let services = &self.services;
        reply(async { Ok(services.checkpoint().await?.map(|saved| saved.value)) }).await
    }

    async fn revision(&mut self) -> Reply<Option<String>> {
        let services = &self.services;
        reply(async { Ok(services.checkpoint().await?.map(|saved| saved.revision)) }).await
    }

    async fn set(&mut self, value: Vec<u8>) -> Reply<()> {
        let services = &self.services;
        reply(async {
            check_size("a checkpoint", &value)?;
            services.save_checkpoint(value).await
        })
        .await
    }
}
