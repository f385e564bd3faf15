//! Names of units. ICU4X has those of area, duration, length, mass and volume.

use icu_experimental::dimension::provider::units::categorized_display_names as tables;
use icu_experimental::dimension::provider::units::display_names::UnitsDisplayNames;
use icu_experimental::provider::Baked;
use icu_locale::Locale;
use icu_provider::DataPayload;
use icu_provider::marker::ErasedMarker;

use crate::{Error, Result, data};

pub type UnitNames = DataPayload<ErasedMarker<UnitsDisplayNames<'static>>>;

/// Those that ECMA-402 allows, of the kinds above.
const UNITS: &str = "acre hectare nanosecond microsecond millisecond second minute hour day week month year millimeter \
    centimeter meter kilometer inch foot yard mile mile-scandinavian gram kilogram ounce pound stone milliliter liter \
    fluid-ounce gallon";

pub fn names(unit: &str, width: &str, locale: &Locale) -> Result<UnitNames> {
    let key = format!("{width}-{unit}");
    macro_rules! load {
        ($($table:ident)*) => {
            [$(data::load::<tables::$table>(&Baked, locale, &key).ok().map(|found| {
                (found.metadata.locale, found.payload.cast())
            })),*]
        };
    }
    let found = load!(
        UnitsNamesAreaCoreV1 UnitsNamesAreaExtendedV1 UnitsNamesAreaOutlierV1
        UnitsNamesDurationCoreV1 UnitsNamesDurationExtendedV1 UnitsNamesDurationOutlierV1
        UnitsNamesLengthCoreV1 UnitsNamesLengthExtendedV1 UnitsNamesLengthOutlierV1
        UnitsNamesMassCoreV1 UnitsNamesMassExtendedV1 UnitsNamesMassOutlierV1
        UnitsNamesVolumeCoreV1 UnitsNamesVolumeExtendedV1 UnitsNamesVolumeOutlierV1
    );
    // Which table has a unit differs by locale, and each falls back on its own. So the nearest locale counts.
    let nearest = found.into_iter().flatten().max_by_key(|(fallback, _)| match fallback {
        None => (2, 0),
        Some(fallback) if fallback.is_unknown() => (0, 0),
        Some(fallback) => (1, u8::from(fallback.region.is_some())),
    });
    nearest.map(|(_, names)| names).filter(|_| UNITS.split(' ').any(|known| known == unit)).ok_or_else(|| {
        let instead = "use one of area, duration, length, mass or volume, or add the unit's name to a plain number";
        Error::unsupported(format_args!("the unit {unit:?}"), instead)
    })
}
