//! `Intl.ListFormat`.

use std::fmt;

use icu_list::ListFormatter;
use icu_list::options::{ListFormatterOptions, ListLength};
use writeable::{Part, PartsWrite, Writeable};

use crate::locale::Chosen;
use crate::options::Options;
use crate::parts::Parts;
use crate::{Error, Result};

pub struct ListFormat(ListFormatter);

impl ListFormat {
    pub fn new(options: &mut Options) -> Result<ListFormat> {
        let Chosen { locale, .. } = Chosen::new(options)?;
        let kind = options.choice_or_first("type", &["conjunction", "disjunction", "unit"])?;
        let style = options.choice_or_first("style", &["long", "short", "narrow"])?;
        options.resolve("locale", locale.to_string());
        options.resolve("type", kind);
        options.resolve("style", style);

        let length = ListFormatterOptions::default().with_length(match style {
            "long" => ListLength::Wide,
            "short" => ListLength::Short,
            _ => ListLength::Narrow,
        });
        let new = match kind {
            "conjunction" => ListFormatter::try_new_and,
            "disjunction" => ListFormatter::try_new_or,
            _ => ListFormatter::try_new_unit,
        };
        Ok(ListFormat(new((&locale).into(), length)?))
    }

    /// The items are a JSON array.
    pub fn format(&self, items: &str) -> Result<Parts> {
        let items: Vec<String> = serde_json::from_str(items)?;
        let mut writer = Writer::default();
        self.0.format(items.iter()).write_to_parts(&mut writer).map_err(Error::no_data)?;
        Ok(writer.parts)
    }
}

/// ICU4X calls the parts of a list what ECMA-402 does, and nests none.
#[derive(Default)]
struct Writer {
    parts: Parts,
    text: String,
}

impl fmt::Write for Writer {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.text.write_str(text)
    }
}

impl PartsWrite for Writer {
    type SubPartsWrite = Writer;

    fn with_part(&mut self, part: Part, mut write: impl FnMut(&mut Writer) -> fmt::Result) -> fmt::Result {
        write(self)?;
        self.parts.push(part.value, &std::mem::take(&mut self.text));
        Ok(())
    }
}
