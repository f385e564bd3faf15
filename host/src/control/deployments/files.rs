//! Deployed files, which the store holds in chunks.

use wasmcron_model::{Change, Record, Version, Write};
use wasmcron_protocol::stored::Blob;

use crate::control::{Control, Error, Result, with_retries};

impl Control {
    pub async fn download(&self, file: &Blob) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        for id in file.chunks() {
            bytes.extend(self.record(id).await?.map(|chunk| chunk.body).unwrap_or_default());
        }
        if Blob::of(&bytes) == *file { Ok(bytes) } else { Err(Error::Damaged) }
    }

    /// A chunk that is there already stays, unless it differs: so deploying again mends a damaged file.
    pub(super) async fn upload(&self, file: &Blob, bytes: &[u8]) -> Result<()> {
        for (id, body) in file.chunks().zip(bytes.chunks(Blob::CHUNK_BYTES)) {
            let send = || async {
                let stored = self.record(id.clone()).await?;
                if stored.as_ref().is_none_or(|stored| stored.body != body) {
                    let change = Change::Put(Record::plain(id.clone(), Version(fastrand::i64(..)), body.to_vec()));
                    self.store.commit(&[Write::new(stored.map(|it| it.version), change, vec![])]).await?;
                }
                Ok(())
            };
            with_retries(send).await?;
        }
        Ok(())
    }
}
