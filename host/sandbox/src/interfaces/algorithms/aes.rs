//! AES and GHASH on whole blocks. The handler keeps the state between calls, and does the padding.

use aes::cipher::block_padding::NoPadding;
use aes::cipher::consts::U16;
use aes::cipher::{
    BlockCipher, BlockDecrypt, BlockDecryptMut, BlockEncrypt, BlockEncryptMut, KeyInit, KeyIvInit, StreamCipher,
};
use aes::{Aes128, Aes192, Aes256};
use ghash::GHash;
use ghash::universal_hash::UniversalHash;
use wasmtime::Result;
use wasmtime::component::LinkerInstance;

use super::{Guest, charge_for};

const BLOCK: usize = 16;

pub fn define(host: &mut LinkerInstance<Guest>) -> Result<()> {
    host.func_wrap("aes", |mut store, (mode, key, iv, mut data): (String, Vec<u8>, Vec<u8>, Vec<u8>)| {
        charge_for(&mut store, &[&data])?;
        let done = match key.len() {
            16 => apply::<Aes128>(&mode, &key, &iv, &mut data),
            24 => apply::<Aes192>(&mode, &key, &iv, &mut data),
            _ => apply::<Aes256>(&mode, &key, &iv, &mut data),
        };
        Ok((done.map(|()| data).ok_or("the mode is unknown, or the key, the IV or the data has the wrong length"),))
    })?;
    host.func_wrap("ghash", |mut store, (key, state, data): (Vec<u8>, Vec<u8>, Vec<u8>)| {
        charge_for(&mut store, &[&data])?;
        Ok((ghash(&key, state, data).ok_or("the key, the state or the data has the wrong length"),))
    })
}

fn apply<C>(mode: &str, key: &[u8], iv: &[u8], data: &mut [u8]) -> Option<()>
where
    C: BlockCipher<BlockSize = U16> + BlockEncrypt + BlockDecrypt + KeyInit,
{
    let length = data.len();
    match mode {
        "ecb-encrypt" => C::new_from_slice(key).ok()?.encrypt_padded::<NoPadding>(data, length).ok().map(drop),
        "ecb-decrypt" => C::new_from_slice(key).ok()?.decrypt_padded::<NoPadding>(data).ok().map(drop),
        "cbc-encrypt" => {
            let cipher = cbc::Encryptor::<C>::new_from_slices(key, iv).ok()?;
            cipher.encrypt_padded_mut::<NoPadding>(data, length).ok().map(drop)
        }
        "cbc-decrypt" => {
            cbc::Decryptor::<C>::new_from_slices(key, iv).ok()?.decrypt_padded_mut::<NoPadding>(data).ok().map(drop)
        }
        "ctr" => ctr::Ctr128BE::<C>::new_from_slices(key, iv).ok()?.try_apply_keystream(data).ok(),
        _ => None,
    }
}

fn ghash(key: &[u8], state: Vec<u8>, mut data: Vec<u8>) -> Option<Vec<u8>> {
    let mut hash =
        GHash::new_from_slice(key).ok().filter(|_| state.len() == BLOCK && data.len().is_multiple_of(BLOCK))?;
    if data.is_empty() {
        return Some(state);
    }
    // Each block is added to the state before the multiplication, so a fresh hash can start from any state.
    data.iter_mut().zip(state).for_each(|(byte, other)| *byte ^= other);
    hash.update_padded(&data);
    Some(hash.finalize().to_vec())
}
