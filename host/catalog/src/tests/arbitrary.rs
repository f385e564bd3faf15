//! No text makes the reader panic, lose a job without a word, or point outside the file.

use fastrand::Rng;

use crate::job_file::{JobFile, read_defaults};
use crate::keys::KEYS;
use crate::settings::Settings;

#[rustfmt::skip]
const VALUES: &[&str] = &[
    "0", "3", "-1", "1e400", "nan", "0x10", "99999999999999999999999", "true", "2027-03-01", "2027-03-01T09:00:00Z",
    "''", "'none'", "'90s'", "'1.5.5G'", "'64mb'", "'@every 1s'", "'0 9 * * MON'", "'skip'", "'a::b'", "'::'", "'é'",
    "[]", "['a', 1]", "[[]]", "{}", "{ a = 1 }", "[{ name = 'x' }]", "\"\\u0000\"", "'''\n[[job]]\n'''",
];
#[rustfmt::skip]
const PIECES: &[&str] = &[
    "\n[[job]]\nname = 'a'\n", "\n[[job]]\n", "\n[env]\n", "\n[job.limits]\n", "\n[allow]\n", "job", "name",
    "\"", "'''", "[", "]", "{", "}", "=", ".", ",", "#", "\\", "\r", "\n", " ", "\u{feff}", "“", "\0", "x.wasm",
];

fn text(rng: &mut Rng) -> Vec<u8> {
    let mut bytes = Vec::new();
    for _ in 0..rng.usize(..8) {
        let value = rng.choice(VALUES).unwrap();
        match rng.u8(..12) {
            0 => bytes.extend((0..rng.usize(..4)).map(|_| rng.u8(..))),
            1 => bytes.extend(rng.choice(PIECES).unwrap().repeat(rng.usize(..200)).bytes()),
            2..=4 => bytes.extend(rng.choice(PIECES).unwrap().bytes()),
            5 => bytes.extend(format!("{} = {value}\n", rng.choice(crate::settings::KINDS).unwrap()).bytes()),
            _ => bytes.extend(format!("{} = {value}\n", rng.choice(KEYS).unwrap().name).bytes()),
        }
    }
    bytes
}

#[test]
fn arbitrary_text_is_read_or_refused() {
    wasmcron_test_kit::cap!();
    let (mut sound, mut refused) = (0, 0);
    for seed in 0..5_000 {
        let bytes = text(&mut Rng::with_seed(seed));
        let defaults = read_defaults(&String::from_utf8_lossy(&bytes)).unwrap_or_default();
        let lines = 1 + bytes.iter().filter(|byte| b"\r\n".contains(byte)).count();
        let file = JobFile::parse("a", bytes, None);
        assert!(file.faults.iter().all(|fault| file.line(fault.at).is_some_and(|line| line <= lines)), "seed {seed}");
        if file.faults.is_empty() {
            assert!(!file.incomplete && file.specs.iter().all(|(_, spec)| !spec.broken), "seed {seed}");
            sound += usize::from(file.specs.iter().any(|(_, spec)| spec.keys().count() > 0));
        } else {
            refused += 1;
        }
        for (_, spec) in &file.specs {
            let mut settings = Settings::merge(&crate::Defaults::default(), &defaults, spec);
            let parsed = settings.combine().is_empty();
            assert_eq!(settings.policy.schedule.is_some(), parsed && settings.schedule.is_some(), "seed {seed}");
        }
    }
    assert!(sound > 20 && refused > 1_000, "{sound} sound, {refused} refused");
}
