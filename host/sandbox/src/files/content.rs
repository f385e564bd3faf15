//! The bytes of a bundled file.

use std::sync::OnceLock;

use bytes::Bytes;
use miniz_oxide::inflate::decompress_to_vec_with_limit;

/// An interpreter's library is large, and its attempts read little of it. So a file is inflated when it is first read.
pub enum Content {
    Plain(Bytes),
    Deflated { size: usize, deflated: Box<[u8]>, inflated: OnceLock<Option<Bytes>> },
}

impl Content {
    pub fn deflated(size: usize, deflated: &[u8]) -> Content {
        Content::Deflated { size, deflated: deflated.into(), inflated: OnceLock::new() }
    }

    pub fn size(&self) -> usize {
        match self {
            Content::Plain(bytes) => bytes.len(),
            Content::Deflated { size, .. } => *size,
        }
    }

    /// `None` if it is damaged.
    pub fn bytes(&self) -> Option<&Bytes> {
        match self {
            Content::Plain(bytes) => Some(bytes),
            Content::Deflated { size, deflated, inflated } => {
                let inflate = || decompress_to_vec_with_limit(deflated, *size).ok().filter(|all| all.len() == *size);
                inflated.get_or_init(|| inflate().map(Bytes::from)).as_ref()
            }
        }
    }
}
