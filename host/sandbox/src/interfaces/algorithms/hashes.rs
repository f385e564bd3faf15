//! Hashes, PBKDF2 and CRC-32.

use md5::Digest as _;
use ring::{digest, hmac};
use sha2::Digest as _;
use wasmtime::Result;
use wasmtime::component::{LinkerInstance, Resource, ResourceType};

use super::{Answer, Guest, Store, burn, charge_for};
use crate::bounds::ALGORITHM_BYTES;

const FUEL_PER_ROUND: u64 = 5_000;
/// This many rounds of PBKDF2 take about half a millisecond.
const ROUNDS_PER_TURN: u64 = 1_000;

#[derive(Clone)]
enum Hash {
    Ring(digest::Context),
    Md5(md5::Md5),
    Sha224(sha2::Sha224),
}

impl Hash {
    fn start(algorithm: &str) -> Result<Hash, String> {
        Ok(Hash::Ring(digest::Context::new(match algorithm {
            "md5" => return Ok(Hash::Md5(md5::Md5::new())),
            "sha224" => return Ok(Hash::Sha224(sha2::Sha224::new())),
            "sha1" => &digest::SHA1_FOR_LEGACY_USE_ONLY,
            "sha256" => &digest::SHA256,
            "sha384" => &digest::SHA384,
            "sha512" => &digest::SHA512,
            "sha512-256" => &digest::SHA512_256,
            _ => return Err("there is no such hash".into()),
        })))
    }

    fn update(&mut self, data: &[u8]) {
        match self {
            Hash::Ring(hash) => hash.update(data),
            Hash::Md5(hash) => hash.update(data),
            Hash::Sha224(hash) => hash.update(data),
        }
    }

    fn finish(self) -> Vec<u8> {
        match self {
            Hash::Ring(hash) => hash.finish().as_ref().to_vec(),
            Hash::Md5(hash) => hash.finalize().to_vec(),
            Hash::Sha224(hash) => hash.finalize().to_vec(),
        }
    }
}

pub fn define(host: &mut LinkerInstance<Guest>) -> Result<()> {
    host.resource("hash", ResourceType::host::<Hash>(), |mut store, index| {
        Ok(store.data_mut().resources.delete(Resource::<Hash>::new_own(index)).map(drop)?)
    })?;
    host.func_wrap("[static]hash.start", |mut store, (algorithm,): (String,)| {
        Ok((match Hash::start(&algorithm) {
            Ok(hash) => Ok(store.data_mut().resources.push(hash)?),
            Err(error) => Err(error),
        },))
    })?;
    host.func_wrap("[method]hash.update", |mut store, (hash, data): (Resource<Hash>, Vec<u8>)| {
        charge_for(&mut store, &[&data])?;
        store.data_mut().resources.get_mut(&hash)?.update(&data);
        Ok(())
    })?;
    host.func_wrap("[method]hash.copy", |mut store, (hash,): (Resource<Hash>,)| {
        let copy = store.data().resources.get(&hash)?.clone();
        Ok((store.data_mut().resources.push(copy)?,))
    })?;
    host.func_wrap("[method]hash.finish", |mut store, (hash,): (Resource<Hash>,)| {
        charge_for(&mut store, &[])?;
        Ok((store.data().resources.get(&hash)?.clone().finish(),))
    })?;
    host.func_wrap("digest", |mut store, (algorithm, data): (String, Vec<u8>)| {
        charge_for(&mut store, &[&data])?;
        Ok((Hash::start(&algorithm).map(|mut hash| {
            hash.update(&data);
            hash.finish()
        }),))
    })?;
    host.func_wrap("crc32", |mut store, (data, previous): (Vec<u8>, u32)| {
        charge_for(&mut store, &[&data])?;
        let mut sum = crc32fast::Hasher::new_with_initial(previous);
        sum.update(&data);
        Ok((sum.finalize(),))
    })?;
    host.func_wrap_async("pbkdf2", |store, arguments| Box::new(pbkdf2(store, arguments)))
}

/// RFC 8018. ring's own cannot be interrupted, and the handler chooses how long this takes.
async fn pbkdf2(
    mut store: Store<'_>,
    (algorithm, password, salt, iterations, length): (String, Vec<u8>, Vec<u8>, u32, u32),
) -> Answer<Vec<u8>> {
    charge_for(&mut store, &[&password, &salt])?;
    let algorithm = match algorithm.as_str() {
        "sha1" => hmac::HMAC_SHA1_FOR_LEGACY_USE_ONLY,
        "sha256" => hmac::HMAC_SHA256,
        "sha384" => hmac::HMAC_SHA384,
        "sha512" => hmac::HMAC_SHA512,
        _ => return Ok((Err("PBKDF2 works with sha1, sha256, sha384 and sha512".into()),)),
    };
    let length = length as usize;
    if iterations == 0 || length > ALGORITHM_BYTES {
        return Ok((Err(format!("PBKDF2 takes 1 iteration or more, and makes up to {ALGORITHM_BYTES} bytes")),));
    }

    let block_bytes = algorithm.digest_algorithm().output_len();
    burn(&mut store, length.div_ceil(block_bytes) as u64 * u64::from(iterations) * FUEL_PER_ROUND)?;

    let key = hmac::Key::new(algorithm, &password);
    let mut salted = hmac::Context::with_key(&key);
    salted.update(&salt);
    let (mut derived, mut rounds) = (vec![0; length], 0);
    for (block, number) in derived.chunks_mut(block_bytes).zip(1u32..) {
        let mut first = salted.clone();
        first.update(&number.to_be_bytes());
        let mut last = first.sign();
        for _ in 0..iterations {
            block.iter_mut().zip(last.as_ref()).for_each(|(byte, other)| *byte ^= other);
            last = hmac::sign(&key, last.as_ref());
            rounds += 1;
            if rounds % ROUNDS_PER_TURN == 0 {
                tokio::task::yield_now().await;
            }
        }
    }
    Ok((Ok(derived),))
}
