//! The content of a file in `/tmp`. It is kept in pages, so that no call allocates much more than it was given.

use std::collections::BTreeMap;

use super::error::{ErrorCode, Result};

const PAGE_BYTES: u64 = 16 << 10;
/// A page's share of the map.
const ENTRY_BYTES: u64 = 64;

#[derive(Default)]
pub struct Pages {
    /// The key is the offset at which a page starts. What no page holds is zeros.
    pages: BTreeMap<u64, Vec<u8>>,
    len: u64,
    footprint: u64,
}

fn footprint(page: &Vec<u8>) -> u64 {
    if page.capacity() == 0 { 0 } else { page.capacity() as u64 + ENTRY_BYTES }
}

/// The start of the page that holds an offset, and the place in it.
fn split(offset: u64) -> (u64, usize) {
    (offset - offset % PAGE_BYTES, (offset % PAGE_BYTES) as usize)
}

fn checked(size: Option<u64>) -> Result<u64> {
    size.filter(|size| i64::try_from(*size).is_ok()).ok_or(ErrorCode::FileTooLarge)
}

impl Pages {
    pub fn len(&self) -> u64 {
        self.len
    }

    /// What it takes of the host's memory.
    pub fn footprint(&self) -> u64 {
        self.footprint
    }

    pub fn read(&self, offset: u64, most: usize) -> Vec<u8> {
        let end = offset + self.len.saturating_sub(offset).min(most as u64);
        let mut bytes = vec![0; (end - offset) as usize];
        for (start, page) in self.pages.range(split(offset).0..end) {
            let (from, to) = (offset.max(*start), end.min(start + page.len() as u64));
            if from < to {
                let held = &page[(from - start) as usize..(to - start) as usize];
                bytes[(from - offset) as usize..][..held.len()].copy_from_slice(held);
            }
        }
        bytes
    }

    pub fn write(&mut self, mut offset: u64, mut bytes: &[u8]) -> Result {
        checked(offset.checked_add(bytes.len() as u64))?;
        while !bytes.is_empty() {
            let (start, at) = split(offset);
            let (piece, rest) = bytes.split_at(bytes.len().min(PAGE_BYTES as usize - at));
            let (page, end) = (self.pages.entry(start).or_default(), at + piece.len());
            if page.len() < end {
                self.footprint -= footprint(page);
                page.reserve_exact(end.next_power_of_two() - page.len());
                page.resize(end, 0);
                self.footprint += footprint(page);
            }
            page[at..end].copy_from_slice(piece);
            (offset, bytes) = (offset + piece.len() as u64, rest);
            self.len = self.len.max(offset);
        }
        Ok(())
    }

    pub fn resize(&mut self, size: u64) -> Result {
        self.len = checked(Some(size))?;
        self.footprint -= self.pages.split_off(&size).values().map(footprint).sum::<u64>();
        let (start, at) = split(size);
        self.pages.entry(start).and_modify(|page| page.truncate(at));
        Ok(())
    }
}
