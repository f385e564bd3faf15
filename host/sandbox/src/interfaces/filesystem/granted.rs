//! Counts the files that a handler has open in its granted directories.

use std::fs::File;
use std::sync::{Arc, Weak};

use futures_util::FutureExt;
use tokio::sync::OwnedSemaphorePermit;
use wasmcron_attempt::{OpenFiles, Services};
use wasmcron_net::Descriptors;
use wasmtime_wasi::filesystem::Descriptor;

pub struct GrantedFiles {
    descriptors: Arc<OpenFiles>,
    /// A stream keeps its file open after the handler has dropped the descriptor, so the file itself is watched.
    open: Vec<(Weak<File>, OwnedSemaphorePermit)>,
}

impl GrantedFiles {
    pub fn new(descriptors: Arc<OpenFiles>) -> GrantedFiles {
        GrantedFiles { descriptors, open: Vec::new() }
    }

    /// Waits for the right to open one more file.
    pub async fn permit(&mut self, services: &dyn Services) -> OwnedSemaphorePermit {
        self.release_closed();
        let mut permit = self.descriptors.take();
        // A task that has used up its turn on the runtime would be told to wait, though a permit is free.
        if let Some(permit) = tokio::task::unconstrained(&mut permit).now_or_never() {
            return permit;
        }
        services.waits(true);
        let permit = permit.await;
        services.waits(false);
        permit
    }

    pub fn opened(&mut self, descriptor: &Descriptor, permit: OwnedSemaphorePermit) {
        let file = match descriptor {
            Descriptor::File(file) => &file.file,
            Descriptor::Dir(dir) => &dir.dir,
        };
        self.open.push((Arc::downgrade(file), permit));
    }

    pub fn release_closed(&mut self) {
        self.open.retain(|(file, _)| file.strong_count() > 0);
    }
}
