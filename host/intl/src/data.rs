//! Where facts about a locale come from: ICU4X, or `data/locales.txt`.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use icu_locale::Locale;
use icu_provider::prelude::*;

const LINES: &str = include_str!("../data/locales.txt");

/// A locale's line of `data/locales.txt`, and then those that it inherits from.
#[derive(Default)]
pub struct Facts(Vec<BTreeMap<String, String>>);

impl Facts {
    pub fn of(name: &str) -> Option<Facts> {
        let own: BTreeMap<String, String> = serde_json::from_str(line(name)?).ok()?;
        let mut facts = own.get("parent").and_then(|parent| Facts::of(parent)).unwrap_or_default();
        facts.0.insert(0, own);
        Some(facts)
    }

    /// Those that hold for no locale in particular.
    pub fn world() -> &'static Facts {
        static WORLD: LazyLock<Facts> = LazyLock::new(|| Facts::of("world").unwrap_or_default());
        &WORLD
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.iter().find_map(|line| line.get(key)).map(String::as_str).filter(|value| !value.is_empty())
    }

    /// For the keys that every locale has.
    pub fn text(&self, key: &str) -> &str {
        self.get(key).unwrap_or_default()
    }

    /// The locale's date patterns, each after the skeleton that names its fields. Its own come first.
    pub fn skeletons(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().flat_map(BTreeMap::keys).filter_map(|key| Some((key.strip_prefix('=')?, self.get(key)?)))
    }
}

pub fn has_locale(name: &str) -> bool {
    name != "und" && name != "world" && line(name).is_some()
}

fn line(name: &str) -> Option<&'static str> {
    static INDEX: LazyLock<BTreeMap<&str, &str>> =
        LazyLock::new(|| LINES.lines().filter_map(|line| line.split_once(' ')).collect());
    INDEX.get(name).copied()
}

/// One of ICU4X's tables, for a locale.
pub fn load<M: DataMarker>(
    provider: &impl DataProvider<M>,
    locale: &Locale,
    attributes: &str,
) -> Result<DataResponse<M>, DataError> {
    let attributes =
        DataMarkerAttributes::try_from_str(attributes).map_err(|_| DataErrorKind::IdentifierNotFound.into_error())?;
    let locale = M::make_locale(locale.into());
    let id = DataIdentifierBorrowed::for_marker_attributes_and_locale(attributes, &locale);
    // The request is silent, because ICU4X would report each miss on standard error.
    let mut metadata = DataRequestMetadata::default();
    metadata.silent = true;
    provider.load(DataRequest { id, metadata })
}
