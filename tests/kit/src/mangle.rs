//! Text that is nearly right, since that gets deepest into a parser.

use fastrand::Rng;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "", " ", "\t", "\n", "\r", "\0", "\u{1b}", "\u{a0}", "\u{feff}", "é", "ß", "٣", "日", "💥", "\"", "'", "\\", "%", "$",
    ":", ";", ",", ".", "-", "+", "*", "/", "=", "#", "@", "?", "[", "]", "{", "(", ")", "0", "1", "-1", "1e400",
    "2147483647", "4294967296", "9223372036854775807", "99999999999999999999", "0000", "9999",
];

/// `count` texts, the same in every run. Each is a sample with a few parts replaced, dropped or repeated.
pub fn mangled(samples: &[&str], count: usize) -> impl Iterator<Item = String> {
    let mut rng = Rng::with_seed(1);
    std::iter::repeat_with(move || {
        let mut text = rng.choice(samples).unwrap().to_string();
        for _ in 0..rng.u8(1..4) {
            let piece = match rng.u8(..8) {
                0 => rng.char(..).to_string(),
                1 => rng.choice(PIECES).unwrap().repeat(rng.usize(..100)),
                2 | 3 => {
                    let other = rng.choice(samples).unwrap();
                    other[part(&mut rng, other, 40)].to_owned()
                }
                _ => rng.choice(PIECES).unwrap().to_string(),
            };
            let longest = if rng.u8(..16) == 0 { text.len() } else { 4 };
            text.replace_range(part(&mut rng, &text, longest), &piece);
        }
        text
    })
    .take(count)
}

fn part(rng: &mut Rng, text: &str, longest: usize) -> std::ops::Range<usize> {
    let start = text.floor_char_boundary(rng.usize(..=text.len()));
    start..text.floor_char_boundary(start + rng.usize(..=longest))
}
