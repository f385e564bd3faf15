//! Builds a replica from a stream whose beginning is gone.

use super::frame::{Entry, Frame, Header};
use super::replica::Replica;
use super::wire::Message;
use crate::Result;

/// The messages since the first snapshot barrier. Other entries lie between a barrier and the pieces of its snapshot.
#[derive(Default)]
pub struct Loader(Vec<Message>);

impl Loader {
    /// Takes messages that follow each other without a gap, until one completes a snapshot.
    pub fn take(&mut self, message: Message) -> Result<Option<Replica>> {
        let Some(header) = message.frame.as_ref().map(|frame| frame.header) else { return Ok(None) };
        if header.entry == Entry::SnapshotBarrier || !self.0.is_empty() {
            self.0.push(message);
        }
        if header.entry != Entry::Snapshot || !header.is_last {
            return Ok(None);
        }
        let barrier = self
            .frames()
            .find(|(_, frame)| frame.header.entry == Entry::SnapshotBarrier && frame.header.id == header.epoch);
        let (Some((position, barrier)), Some(snapshot)) = (barrier, self.assemble(header)) else { return Ok(None) };
        let mut replica = Replica::restore(position, barrier.header, &snapshot)?;
        drop(snapshot);
        for message in std::mem::take(&mut self.0).into_iter().filter(|message| message.position > position) {
            replica.apply(&message)?;
        }
        Ok(Some(replica))
    }

    fn assemble(&self, last: Header) -> Option<Vec<u8>> {
        let mut pieces = vec![];
        for (_, frame) in self.frames() {
            if frame.header.id == last.id && frame.header.piece as usize == pieces.len() {
                pieces.push(frame.body());
            }
        }
        (pieces.len() > last.piece as usize).then(|| pieces.concat())
    }

    fn frames(&self) -> impl Iterator<Item = (u64, &Frame)> {
        self.0.iter().filter_map(|message| Some((message.position, message.frame.as_ref()?)))
    }
}
