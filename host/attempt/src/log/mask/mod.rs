//! Replaces secrets in an attempt's text, before that text is split, cut or sent anywhere.

mod spellings;

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::ops::Range;

use aho_corasick::Anchored;
use aho_corasick::automaton::Automaton;
use aho_corasick::nfa::noncontiguous::NFA;

const STARS: &[u8] = b"***";

/// The default hides nothing, and costs nothing.
#[derive(Default)]
pub struct Mask {
    spellings: BTreeSet<String>,
    finder: Option<NFA>,
}

/// The end of a stream, which may be the start of a secret.
#[derive(Default)]
pub struct Held {
    bytes: Vec<u8>,
    /// How many of them are within a secret whose stars have been passed on.
    starred: usize,
}

impl Mask {
    pub fn add<'a>(&mut self, values: impl IntoIterator<Item = &'a str>) {
        let known = self.spellings.len();
        self.spellings.extend(values.into_iter().flat_map(spellings::spellings));
        if self.spellings.len() > known {
            self.finder = Some(NFA::new(&self.spellings).expect("secrets are far smaller than 2 GiB"));
        }
    }

    pub fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        match self.stream(&mut Held::default(), text.as_bytes(), true) {
            Cow::Borrowed(_) => Cow::Borrowed(text),
            Cow::Owned(bytes) => Cow::Owned(String::from_utf8_lossy(&bytes).into_owned()),
        }
    }

    /// Takes the next bytes of a stream, and returns those that can be shown whatever follows.
    pub fn stream<'a>(&self, held: &mut Held, next: &'a [u8], is_last: bool) -> Cow<'a, [u8]> {
        let Some(finder) = &self.finder else { return Cow::Borrowed(next) };
        held.bytes.extend_from_slice(next);
        let (secrets, undecided) = scan(finder, &held.bytes);
        let end = if is_last { held.bytes.len() } else { undecided };

        let (mut shown, mut at) = (Vec::with_capacity(end), held.starred);
        for secret in secrets.into_iter().take_while(|secret| secret.start < end.max(held.starred)) {
            if secret.start >= at {
                shown.extend_from_slice(&held.bytes[at..secret.start]);
                shown.extend_from_slice(STARS);
            }
            at = at.max(secret.end);
        }
        shown.extend_from_slice(&held.bytes[at.min(end)..end]);
        held.bytes.drain(..end);
        held.starred = at.saturating_sub(end);
        Cow::Owned(shown)
    }

    /// Takes the last bytes of a stream that may have been cut short, and also hides the start of a secret at its end.
    pub fn cut_off(&self, held: &mut Held, last: &[u8]) -> Vec<u8> {
        let mut shown = self.stream(held, last, false).into_owned();
        let begun = self.spellings.iter().filter_map(|secret| Some((secret, overlap(&held.bytes, secret.as_bytes())?)));
        // The rest of that secret makes it one that is found like any other.
        let rest = begun.max_by_key(|(_, length)| *length).map(|(secret, length)| &secret.as_bytes()[length..]);
        shown.extend_from_slice(&self.stream(held, rest.unwrap_or_default(), true));
        shown
    }
}

/// The length of the longest start of `secret` that `bytes` end with, unless that is too short to tell anything.
fn overlap(bytes: &[u8], secret: &[u8]) -> Option<usize> {
    (spellings::MIN_BYTES..=bytes.len().min(secret.len())).rev().find(|length| bytes.ends_with(&secret[..*length]))
}

/// The places of secrets, merged where they overlap, and the place from which more bytes could make another.
fn scan(finder: &NFA, bytes: &[u8]) -> (Vec<Range<usize>>, usize) {
    let start = finder.start_state(Anchored::No).expect("this automaton supports every kind of search");
    let (mut state, mut undecided, mut secrets) = (start, 0, Vec::<Range<usize>>::new());
    for (byte, end) in bytes.iter().zip(1..) {
        state = finder.next_state(Anchored::No, state, *byte);
        if state == start {
            undecided = end;
        } else if finder.is_match(state) {
            let lengths = (0..finder.match_len(state)).map(|n| finder.pattern_len(finder.match_pattern(state, n)));
            let mut secret = end - lengths.max().unwrap_or(0)..end;
            while let Some(earlier) = secrets.pop_if(|earlier| earlier.end > secret.start) {
                secret.start = secret.start.min(earlier.start);
            }
            secrets.push(secret);
        }
    }
    (secrets, undecided.max(bytes.len().saturating_sub(finder.max_pattern_len())))
}

#[cfg(test)]
mod tests {
    use base64::Engine;
    use base64::engine::general_purpose::STANDARD;

    use super::*;

    fn mask(values: &[&str]) -> Mask {
        let mut mask = Mask::default();
        mask.add(values.iter().copied());
        mask
    }

    #[test]
    fn secrets_that_overlap_leave_nothing_of_either() {
        let mask = mask(&["abcd", "cdefg", "de", "é"]);
        assert_eq!(mask.text("1 abcdefg 2 abc 3 déé"), "1 *** 2 abc 3 d******");
    }

    #[test]
    fn each_line_of_a_secret_is_one_too_unless_it_is_short() {
        let mask = mask(&["{\r\n  first line\r\n  second line\r\n}"]);
        assert_eq!(mask.text("a {\r\n  first line\r\n  second line\r\n} b"), "a *** b");
        assert_eq!(mask.text("{ 2: second line }"), "{ 2: *** }");
    }

    #[test]
    fn common_encodings_are_hidden() {
        let secret = "p@ss \"wörd\"/1\n2";
        let mask = mask(&[secret]);
        assert_eq!(mask.text(&format!("{secret:?}")), "\"***\"");
        assert_eq!(mask.text("?key=p%40ss%20%22w%C3%B6rd%22%2F1%0A2&"), "?key=***&");
        assert_eq!(mask.text("key=p%40ss+%22w%C3%B6rd%22%2F1%0A2"), "key=***");
        assert_eq!(mask.text("70407373202277c3b67264222f310a32"), "***");
        for user in ["", "a:", "ab:", "abc:"] {
            let encoded = STANDARD.encode(format!("{user}{secret}"));
            let left = mask.text(&encoded).replace(['*', '='], "");
            assert!(left.len() <= (user.len() * 8).div_ceil(6) + 1, "{encoded} left {left}");
        }
    }

    #[test]
    fn a_cut_through_a_secret_shows_none_of_it() {
        let (mask, text) = (mask(&["tøken/123456", "other"]), "other: tøken/123456 end");
        for end in 11..=20 {
            assert_eq!(mask.cut_off(&mut Held::default(), &text.as_bytes()[..end]), b"***: ***", "{end}");
        }
        assert_eq!(mask.cut_off(&mut Held::default(), b"not"), b"not");
        assert_eq!(mask.text(r"t\u00f8ken\/123456 t\u00f8ken/123456 tøken\/123456"), "*** *** ***");
    }

    #[test]
    fn a_finished_line_is_held_only_if_a_secret_may_go_on_in_the_next() {
        let (mask, mut held) = (mask(&["ab\ncd"]), Held::default());
        assert_eq!(*mask.stream(&mut held, b"1 a\n2 ab\n", false), *b"1 a\n2 ");
        assert_eq!(*mask.stream(&mut held, b"cd\n", false), *b"***\n");
    }

    #[test]
    fn a_stream_is_masked_alike_however_it_is_split() {
        let mut random = fastrand::Rng::with_seed(7);
        for _ in 0..2_000 {
            let mut text = |most| (0..random.usize(1..most)).map(|_| ['a', 'b', '\n'][random.usize(..3)]).collect();
            let (one, other, text): (String, String, String) = (text(8), text(4), text(200));
            let (mask, mut held, mut shown) = (mask(&[&one, &other]), Held::default(), Vec::new());
            for piece in text.as_bytes().chunks(random.usize(1..12)) {
                shown.extend_from_slice(&mask.stream(&mut held, piece, false));
                assert!(held.bytes.len() <= 3 * one.len().max(other.len()));
            }
            shown.extend_from_slice(&mask.stream(&mut held, b"", true));

            let shown = String::from_utf8(shown).unwrap();
            assert_eq!(shown, mask.text(&text), "{one:?} and {other:?} in {text:?}");
            assert!([one, other].iter().map(|value| value.trim()).all(|v| v.is_empty() || !shown.contains(v)));
        }
    }
}
