//! `Intl.Collator`.

use std::cmp::Ordering;

use icu_collator::CollatorBorrowed;
use icu_collator::options::{AlternateHandling, CaseLevel, CollatorOptions, Strength};
use icu_collator::preferences::{CollationCaseFirst, CollationNumericOrdering};
use icu_collator::provider::{Baked, CollationMetadataV1};
use icu_locale::extensions::unicode::key;

use crate::locale::Chosen;
use crate::options::Options;
use crate::{Error, Result, data};

pub struct Collator(CollatorBorrowed<'static>);

impl Collator {
    pub fn new(options: &mut Options) -> Result<Collator> {
        if options.choice("usage", &["sort", "search"])? == Some("search") {
            let instead = r#"leave it out, and use sensitivity "base" to match loosely"#;
            return Err(Error::unsupported(r#"usage "search""#, instead));
        }
        let mut chosen = Chosen::new(options)?;
        let mut locale = chosen.locale.clone();
        let exists = |name: &str| {
            let is_default = name == "pinyin" && locale.id.language.as_str() == "zh";
            is_default || data::load::<CollationMetadataV1>(&Baked, &locale, name).is_ok()
        };
        let collation = chosen.setting(key!("co"), options.text("collation"), exists)?;
        let numeric = options.flag("numeric").map(|numeric| if numeric { "true" } else { "false" });
        let numeric = chosen.setting(key!("kn"), numeric, |value| matches!(value, "true" | "false"))?;
        let cases = ["upper", "lower", "false"];
        let case_first =
            chosen.setting(key!("kf"), options.choice("caseFirst", &cases)?, |value| cases.contains(&value))?;
        for (key, value) in [(key!("co"), &collation), (key!("kn"), &numeric), (key!("kf"), &case_first)] {
            if let Some(value) = value {
                locale.extensions.unicode.keywords.set(key, value.parse().map_err(Error::no_data)?);
            }
        }

        let sensitivity = options.choice_or_first("sensitivity", &["variant", "base", "accent", "case"])?;
        let mut settings = CollatorOptions::default();
        settings.strength = Some(match sensitivity {
            "base" | "case" => Strength::Primary,
            "accent" => Strength::Secondary,
            _ => Strength::Tertiary,
        });
        settings.case_level = (sensitivity == "case").then_some(CaseLevel::On);
        settings.alternate_handling = options
            .flag("ignorePunctuation")
            .map(|ignore| if ignore { AlternateHandling::Shifted } else { AlternateHandling::NonIgnorable });
        let collator = CollatorBorrowed::try_new((&locale).into(), settings)?;

        let resolved = collator.resolved_options();
        let case_first = match resolved.case_first {
            CollationCaseFirst::Upper => "upper",
            CollationCaseFirst::Lower => "lower",
            _ => "false",
        };
        options.resolve("locale", chosen.locale.to_string());
        options.resolve("usage", "sort");
        options.resolve("sensitivity", sensitivity);
        options.resolve("ignorePunctuation", resolved.alternate_handling == AlternateHandling::Shifted);
        options.resolve("collation", collation.as_deref().unwrap_or("default"));
        options.resolve("numeric", resolved.numeric == CollationNumericOrdering::True);
        options.resolve("caseFirst", case_first);
        Ok(Collator(collator))
    }

    pub fn compare(&self, left: &str, right: &str) -> Ordering {
        self.0.compare(left, right)
    }
}
