//! The methods of `String` that need Unicode's tables.

use icu_casemap::CaseMapper;
use icu_normalizer::{ComposingNormalizer, DecomposingNormalizer};

use crate::{Error, Result, locale};

pub fn normalize(text: &str, form: &str) -> Result<String> {
    let normal = match form {
        "NFC" => ComposingNormalizer::new_nfc().normalize(text),
        "NFKC" => ComposingNormalizer::new_nfkc().normalize(text),
        "NFD" => DecomposingNormalizer::new_nfd().normalize(text),
        "NFKD" => DecomposingNormalizer::new_nfkd().normalize(text),
        _ => return Err(Error::Range("the normalization form must be one of NFC, NFD, NFKC, NFKD".to_owned())),
    };
    Ok(normal.into_owned())
}

pub fn uppercase(text: &str, tag: &str) -> Result<String> {
    Ok(CaseMapper::new().uppercase_to_string(text, &locale::parse(tag)?.id).into_owned())
}

pub fn lowercase(text: &str, tag: &str) -> Result<String> {
    Ok(CaseMapper::new().lowercase_to_string(text, &locale::parse(tag)?.id).into_owned())
}
