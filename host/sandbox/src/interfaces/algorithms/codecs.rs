//! Compression and decompression, a bounded step at a time.

use brotli_decompressor::{BrotliDecompressStream, BrotliResult, BrotliState, StandardAlloc};
use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource, ResourceType};

use super::{Answer, Guest, Store, burn, charge_for};

/// The most input, and the most output, of one step.
const STEP_BYTES: usize = 64 << 10;
/// The state of zlib takes less than this.
const ZLIB_BYTES: usize = 384 << 10;
/// Brotli's tables. Its window, of up to 16 MiB, is counted once the data has said how large it is.
const BROTLI_BYTES: usize = 1 << 20;
const FUEL_PER_START: u64 = 500_000;
const FUEL_PER_BYTE_COMPRESSED: u64 = 300;
const FUEL_PER_BYTE_PRODUCED: u64 = 30;

/// What an attempt's open codecs hold. Its peak counts toward the attempt's memory.
#[derive(Default)]
pub struct CodecMemory {
    held: usize,
    peak: usize,
}

struct Codec {
    engine: Engine,
    /// This codec's part of [`CodecMemory`].
    bytes: usize,
}

enum Engine {
    Deflate(Compress),
    Inflate(Decompress),
    Brotli(Box<BrotliState<StandardAlloc, StandardAlloc, StandardAlloc>>),
    /// The stream has ended or failed, after which the libraries promise nothing.
    Over,
}

struct Step {
    taken: usize,
    given: usize,
    has_ended: bool,
}

pub fn define(host: &mut LinkerInstance<Guest>) -> Result<()> {
    host.resource("codec", ResourceType::host::<Codec>(), |mut store, index| {
        let guest = store.data_mut();
        guest.codecs.held -= guest.resources.delete(Resource::<Codec>::new_own(index))?.bytes;
        Ok(())
    })?;
    host.func_wrap_async("[static]codec.start", |store, arguments| Box::new(start(store, arguments)))?;
    host.func_wrap_async("[method]codec.step", |store, arguments| Box::new(step(store, arguments)))
}

async fn start(mut store: Store<'_>, (format, level, window_bits): (String, u8, u8)) -> Answer<Resource<Codec>> {
    burn(&mut store, FUEL_PER_START)?;
    let Some(engine) = Engine::new(&format, level, window_bits) else {
        return Ok((Err("the format, the level or the window's size is unknown".into()),));
    };
    let bytes = if matches!(engine, Engine::Brotli(_)) { BROTLI_BYTES } else { ZLIB_BYTES };
    hold(store.data_mut(), bytes).await?;
    Ok((Ok(store.data_mut().resources.push(Codec { engine, bytes })?),))
}

async fn step(
    mut store: Store<'_>,
    (codec, input, flush): (Resource<Codec>, Vec<u8>, String),
) -> Answer<(u32, Vec<u8>, bool)> {
    charge_for(&mut store, &[&input])?;
    let codec = store.data_mut().resources.get_mut(&codec)?;
    let mut output = vec![0; STEP_BYTES];
    let stepped = codec.engine.step(&input[..input.len().min(STEP_BYTES)], &mut output, &flush);
    let (taken, given) = stepped.as_ref().map_or((0, 0), |step| (step.taken, step.given));
    let (compressed, needed) = match codec.engine {
        Engine::Deflate(_) => (taken, 0),
        Engine::Brotli(ref state) => (0, BROTLI_BYTES + state.ringbuffer_size.max(0) as usize),
        _ => (0, 0),
    };
    let grown = needed.saturating_sub(codec.bytes);
    codec.bytes += grown;
    if !stepped.as_ref().is_ok_and(|step| !step.has_ended) {
        codec.engine = Engine::Over;
    }

    hold(store.data_mut(), grown).await?;
    burn(&mut store, FUEL_PER_BYTE_COMPRESSED * compressed as u64 + FUEL_PER_BYTE_PRODUCED * given as u64)?;
    output.truncate(given);
    Ok((stepped.map(|step| (taken as u32, output, step.has_ended)),))
}

async fn hold(guest: &mut Guest, bytes: usize) -> Result<()> {
    let CodecMemory { held, peak } = &mut guest.codecs;
    *held += bytes;
    if held > peak {
        guest.memory.budget.grow(*held - *peak).await?;
        *peak = *held;
    }
    Ok(())
}

impl Engine {
    fn new(format: &str, level: u8, bits: u8) -> Option<Engine> {
        let level = (level <= 9 && (9..=15).contains(&bits)).then(|| Compression::new(level.into()))?;
        Some(match format {
            "gzip" => Engine::Deflate(Compress::new_gzip(level, bits)),
            "deflate" => Engine::Deflate(Compress::new_with_window_bits(level, true, bits)),
            "deflate-raw" => Engine::Deflate(Compress::new_with_window_bits(level, false, bits)),
            "gunzip" => Engine::Inflate(Decompress::new_gzip(bits)),
            "inflate" => Engine::Inflate(Decompress::new_with_window_bits(true, bits)),
            "inflate-raw" => Engine::Inflate(Decompress::new_with_window_bits(false, bits)),
            "unbrotli" => {
                let allocator = StandardAlloc::default();
                Engine::Brotli(Box::new(BrotliState::new_strict(allocator, allocator, allocator)))
            }
            _ => return None,
        })
    }

    fn step(&mut self, input: &[u8], output: &mut [u8], flush: &str) -> Result<Step, String> {
        let between = |before: (u64, u64), after: (u64, u64), status| Step {
            taken: (after.0 - before.0) as usize,
            given: (after.1 - before.1) as usize,
            has_ended: status == Status::StreamEnd,
        };
        match self {
            Engine::Deflate(zlib) => {
                let flush = match flush {
                    "none" => FlushCompress::None,
                    "partial" => FlushCompress::Partial,
                    "sync" => FlushCompress::Sync,
                    "full" => FlushCompress::Full,
                    "finish" => FlushCompress::Finish,
                    _ => return Err("there is no such way to flush".into()),
                };
                let before = (zlib.total_in(), zlib.total_out());
                let status = zlib.compress(input, output, flush).map_err(|error| error.to_string())?;
                Ok(between(before, (zlib.total_in(), zlib.total_out()), status))
            }
            Engine::Inflate(zlib) => {
                let before = (zlib.total_in(), zlib.total_out());
                let status = zlib.decompress(input, output, FlushDecompress::None);
                let status = status.map_err(|error| error.message().unwrap_or("invalid data").to_owned())?;
                Ok(between(before, (zlib.total_in(), zlib.total_out()), status))
            }
            Engine::Brotli(state) => {
                let (mut taken, mut given, mut left, mut room) = (0, 0, input.len(), output.len());
                match BrotliDecompressStream(&mut left, &mut taken, input, &mut room, &mut given, output, &mut 0, state)
                {
                    BrotliResult::ResultFailure => Err("Decompression failed".into()),
                    result => Ok(Step { taken, given, has_ended: matches!(result, BrotliResult::ResultSuccess) }),
                }
            }
            Engine::Over => Err("the data has ended".into()),
        }
    }
}
