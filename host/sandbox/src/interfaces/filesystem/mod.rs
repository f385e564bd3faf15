//! `wasi:filesystem`. A descriptor is either one of wasmtime's, in a granted directory, or a file in memory.

mod descriptor;
mod granted;
mod streams;

use wasmcron_attempt::Level;
use wasmcron_model::Size;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Descriptor, DescriptorFlags, DescriptorType, DirectoryEntry, DirectoryEntryStream, ErrorCode,
    HostDirectoryEntryStream,
};
use wasmtime_wasi::p2::{FsError, FsResult};

use super::{Guest, retyped};
use crate::files::Node;
pub use granted::GrantedFiles;

/// A descriptor of a file or directory in memory.
#[derive(Clone)]
struct Open {
    node: Node,
    flags: DescriptorFlags,
}

/// It holds no copy of the entries, so it costs the same for any directory.
struct Listing {
    dir: Node,
    last: String,
}

/// Takes the place of WASI's own, which must be in the linker by now.
pub fn add_to_linker(linker: &mut Linker<Guest>) -> wasmtime::Result<()> {
    linker.allow_shadowing(true);
    preopens::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    types::add_to_linker::<_, HasSelf<_>>(linker, |guest| guest)?;
    linker.allow_shadowing(false);
    Ok(())
}

fn kind(node: &Node) -> DescriptorType {
    if node.is_dir() { DescriptorType::Directory } else { DescriptorType::RegularFile }
}

impl Guest {
    /// Counts what `/tmp` has grown by toward the attempt's memory. Streams cannot reach the budget, so this follows
    /// each host call.
    pub async fn charge_for_tmp(&mut self) -> wasmtime::Result<()> {
        match self.files.growth() {
            0 => Ok(()),
            bytes => self.memory.budget.grow(bytes as usize).await.map_err(wasmtime::Error::from).inspect_err(|_| {
                let held = Size(self.files.peak().next_multiple_of(1 << 10));
                self.log.message(Level::Error, &format!("/tmp holds {held}, which counts toward `limits.memory`"));
            }),
        }
    }

    fn in_memory(&self, descriptor: &Resource<Descriptor>) -> Option<Open> {
        self.resources.get(&retyped(descriptor)).ok().cloned()
    }
}

impl preopens::Host for Guest {
    /// The granted directories come first, since some programs take the first for their working directory.
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Resource<Descriptor>, String)>> {
        let mut all = preopens::Host::get_directories(&mut self.filesystem())?;
        for (node, path) in self.files.preopens(&self.grants.dirs) {
            let flags = DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY;
            all.push((retyped(&self.resources.push(Open { node, flags })?), path));
        }
        Ok(all)
    }
}

impl types::Host for Guest {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(&mut self, error: Resource<wasmtime::Error>) -> wasmtime::Result<Option<ErrorCode>> {
        self.filesystem().filesystem_error_code(error)
    }
}

impl HostDirectoryEntryStream for Guest {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let Ok(Listing { dir, last }) = self.resources.get_mut(&retyped(&stream)) else {
            return self.filesystem().read_directory_entry(stream).await;
        };
        Ok(dir.entry_after(last).map(|(name, node)| {
            last.clone_from(&name);
            DirectoryEntry { type_: kind(&node), name }
        }))
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        if self.resources.get::<Listing>(&retyped(&stream)).is_err() {
            return HostDirectoryEntryStream::drop(&mut self.filesystem(), stream);
        }
        Ok(self.resources.delete::<Listing>(retyped(&stream)).map(drop)?)
    }
}
