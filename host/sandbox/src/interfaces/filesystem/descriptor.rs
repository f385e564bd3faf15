//! The calls on a descriptor. Each hands one in a granted directory on to wasmtime.

use std::time::Duration;

use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::WasiFilesystemView;
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    Advice, Descriptor, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntryStream, ErrorCode,
    HostDescriptor, MetadataHashValue, NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsResult};

use super::streams::{Reader, Writer};
use super::{Listing, Open, kind};
use crate::bounds::FILE_CALL_BYTES;
use crate::files::{self, Node};
use crate::interfaces::{Guest, retyped};

type Fd = Resource<Descriptor>;

impl Open {
    fn at(&self, path: &str, how: OpenFlags, mut flags: DescriptorFlags) -> Result<Open, ErrorCode> {
        if how.contains(OpenFlags::CREATE | OpenFlags::DIRECTORY) {
            return Err(ErrorCode::Invalid);
        }
        let place = self.node.locate(path)?;
        let node = match place.node()? {
            Some(_) if how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE) => return Err(ErrorCode::Exist),
            Some(node) => node,
            None if how.contains(OpenFlags::CREATE) => place.create(false)?,
            None => return Err(ErrorCode::NoEntry),
        };
        let writes = flags.contains(DescriptorFlags::WRITE) || how.contains(OpenFlags::TRUNCATE);
        match node.is_dir() {
            true if writes || how.contains(OpenFlags::CREATE) => return Err(ErrorCode::IsDirectory),
            true => flags |= DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY,
            false if how.contains(OpenFlags::DIRECTORY) => return Err(ErrorCode::NotDirectory),
            false if how.contains(OpenFlags::TRUNCATE) => node.writable()?.resize(0)?,
            false if writes => _ = node.writable()?,
            false => flags |= DescriptorFlags::READ,
        }
        Ok(Open { node, flags })
    }

    /// The file, if it was opened for that.
    fn file(self, access: DescriptorFlags) -> Result<Node, ErrorCode> {
        match self.flags.contains(access) {
            true if self.node.is_dir() => Err(ErrorCode::IsDirectory),
            true => Ok(self.node),
            false => Err(ErrorCode::BadDescriptor),
        }
    }
}

fn stat(node: &Node) -> DescriptorStat {
    let stat = node.stat();
    let datetime = |time: Duration| Some(Datetime { seconds: time.as_secs(), nanoseconds: time.subsec_nanos() });
    DescriptorStat {
        type_: kind(node),
        link_count: 1,
        size: stat.size,
        data_access_timestamp: datetime(stat.accessed),
        data_modification_timestamp: datetime(stat.modified),
        status_change_timestamp: datetime(stat.modified),
    }
}

fn set_times(node: &Node, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
    let time = |time| match time {
        NewTimestamp::NoChange => None,
        NewTimestamp::Now => Some(files::now()),
        NewTimestamp::Timestamp(Datetime { seconds, nanoseconds }) => {
            Some(Duration::from_secs(seconds).saturating_add(Duration::from_nanos(nanoseconds.into())))
        }
    };
    node.writable()?.set_times(time(accessed), time(modified));
    Ok(())
}

fn hash(node: &Node) -> MetadataHashValue {
    MetadataHashValue { lower: node.id(), upper: 0 }
}

impl Guest {
    fn writer(&mut self, open: Open, offset: Option<u64>) -> FsResult<Resource<DynOutputStream>> {
        let writer = Writer { file: open.file(DescriptorFlags::WRITE)?, offset };
        Ok(self.resources.push::<DynOutputStream>(Box::new(writer))?)
    }
}

impl HostDescriptor for Guest {
    async fn open_at(
        &mut self,
        fd: Fd,
        links: PathFlags,
        path: String,
        how: OpenFlags,
        flags: DescriptorFlags,
    ) -> FsResult<Fd> {
        let Some(open) = self.in_memory(&fd) else {
            let permit = self.granted_files.permit(&*self.services).await;
            let opened = self.filesystem().open_at(fd, links, path, how, flags).await?;
            self.granted_files.opened(self.resources.get(&opened)?, permit);
            return Ok(opened);
        };
        Ok(retyped(&self.resources.push(open.at(&path, how, flags)?)?))
    }

    fn drop(&mut self, fd: Fd) -> wasmtime::Result<()> {
        if self.in_memory(&fd).is_none() {
            HostDescriptor::drop(&mut self.filesystem(), fd)?;
            self.granted_files.release_closed();
            return Ok(());
        }
        Ok(self.resources.delete::<Open>(retyped(&fd)).map(drop)?)
    }

    fn read_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynInputStream>> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().read_via_stream(fd, offset) };
        let reader = Reader { file: open.file(DescriptorFlags::READ)?, offset };
        Ok(self.resources.push::<DynInputStream>(Box::new(reader))?)
    }

    fn write_via_stream(&mut self, fd: Fd, offset: u64) -> FsResult<Resource<DynOutputStream>> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().write_via_stream(fd, offset) };
        self.writer(open, Some(offset))
    }

    fn append_via_stream(&mut self, fd: Fd) -> FsResult<Resource<DynOutputStream>> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().append_via_stream(fd) };
        self.writer(open, None)
    }

    async fn read(&mut self, fd: Fd, most: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().read(fd, most, offset).await };
        let bytes = open.file(DescriptorFlags::READ)?.read(offset, most.min(FILE_CALL_BYTES as u64) as usize)?;
        let is_end = bytes.is_empty() && most > 0;
        Ok((bytes.into(), is_end))
    }

    async fn write(&mut self, fd: Fd, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().write(fd, bytes, offset).await };
        open.file(DescriptorFlags::WRITE)?.writable()?.write(Some(offset), &bytes)?;
        Ok(bytes.len() as u64)
    }

    async fn set_size(&mut self, fd: Fd, size: u64) -> FsResult<()> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().set_size(fd, size).await };
        Ok(open.file(DescriptorFlags::WRITE)?.writable()?.resize(size)?)
    }

    async fn read_directory(&mut self, fd: Fd) -> FsResult<Resource<DirectoryEntryStream>> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().read_directory(fd).await };
        Ok(retyped(&self.resources.push(Listing { dir: open.node.find(".")?, last: String::new() })?))
    }

    async fn create_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().create_directory_at(fd, path).await };
        Ok(open.node.locate(&path)?.create(true).map(drop)?)
    }

    async fn remove_directory_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().remove_directory_at(fd, path).await };
        Ok(open.node.locate(&path)?.remove(true)?)
    }

    async fn unlink_file_at(&mut self, fd: Fd, path: String) -> FsResult<()> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().unlink_file_at(fd, path).await };
        Ok(open.node.locate(&path)?.remove(false)?)
    }

    async fn rename_at(&mut self, fd: Fd, old: String, new_fd: Fd, new: String) -> FsResult<()> {
        match (self.in_memory(&fd), self.in_memory(&new_fd)) {
            (None, None) => self.filesystem().rename_at(fd, old, new_fd, new).await,
            (Some(from), Some(to)) => Ok(from.node.locate(&old)?.rename(&to.node.locate(&new)?)?),
            _ => Err(ErrorCode::CrossDevice.into()),
        }
    }

    async fn link_at(&mut self, fd: Fd, links: PathFlags, old: String, new_fd: Fd, new: String) -> FsResult<()> {
        match (self.in_memory(&fd), self.in_memory(&new_fd)) {
            (None, None) => self.filesystem().link_at(fd, links, old, new_fd, new).await,
            (Some(_), Some(_)) => Err(ErrorCode::Unsupported.into()),
            _ => Err(ErrorCode::CrossDevice.into()),
        }
    }

    async fn symlink_at(&mut self, fd: Fd, target: String, path: String) -> FsResult<()> {
        let Some(_) = self.in_memory(&fd) else { return self.filesystem().symlink_at(fd, target, path).await };
        Err(ErrorCode::Unsupported.into())
    }

    async fn readlink_at(&mut self, fd: Fd, path: String) -> FsResult<String> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().readlink_at(fd, path).await };
        Ok(open.node.find(&path).and(Err(ErrorCode::Invalid))?)
    }

    async fn stat(&mut self, fd: Fd) -> FsResult<DescriptorStat> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().stat(fd).await };
        Ok(stat(&open.node))
    }

    async fn stat_at(&mut self, fd: Fd, links: PathFlags, path: String) -> FsResult<DescriptorStat> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().stat_at(fd, links, path).await };
        Ok(stat(&open.node.find(&path)?))
    }

    async fn set_times(&mut self, fd: Fd, accessed: NewTimestamp, modified: NewTimestamp) -> FsResult<()> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().set_times(fd, accessed, modified).await };
        set_times(&open.node, accessed, modified)
    }

    async fn set_times_at(
        &mut self,
        fd: Fd,
        links: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let Some(open) = self.in_memory(&fd) else {
            return self.filesystem().set_times_at(fd, links, path, accessed, modified).await;
        };
        set_times(&open.node.find(&path)?, accessed, modified)
    }

    async fn get_flags(&mut self, fd: Fd) -> FsResult<DescriptorFlags> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().get_flags(fd).await };
        Ok(open.flags)
    }

    async fn get_type(&mut self, fd: Fd) -> FsResult<DescriptorType> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().get_type(fd).await };
        Ok(kind(&open.node))
    }

    async fn metadata_hash(&mut self, fd: Fd) -> FsResult<MetadataHashValue> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().metadata_hash(fd).await };
        Ok(hash(&open.node))
    }

    async fn metadata_hash_at(&mut self, fd: Fd, links: PathFlags, path: String) -> FsResult<MetadataHashValue> {
        let Some(open) = self.in_memory(&fd) else { return self.filesystem().metadata_hash_at(fd, links, path).await };
        Ok(hash(&open.node.find(&path)?))
    }

    async fn is_same_object(&mut self, fd: Fd, other: Fd) -> wasmtime::Result<bool> {
        match (self.in_memory(&fd), self.in_memory(&other)) {
            (None, None) => self.filesystem().is_same_object(fd, other).await,
            (one, other) => Ok(one.map(|open| open.node.id()) == other.map(|open| open.node.id())),
        }
    }

    async fn advise(&mut self, fd: Fd, offset: u64, length: u64, advice: Advice) -> FsResult<()> {
        let Some(_) = self.in_memory(&fd) else { return self.filesystem().advise(fd, offset, length, advice).await };
        Ok(())
    }

    async fn sync(&mut self, fd: Fd) -> FsResult<()> {
        let Some(_) = self.in_memory(&fd) else { return self.filesystem().sync(fd).await };
        Ok(())
    }

    async fn sync_data(&mut self, fd: Fd) -> FsResult<()> {
        let Some(_) = self.in_memory(&fd) else { return self.filesystem().sync_data(fd).await };
        Ok(())
    }
}
