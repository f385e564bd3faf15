//! Sets of small numbers.

/// A set of numbers below 64.
#[derive(Clone, Copy, Default)]
pub struct Bits(pub u64);

impl Bits {
    pub fn contains(self, value: u32) -> bool {
        self.0 >> value & 1 == 1
    }

    pub fn count(self) -> u32 {
        self.0.count_ones()
    }

    pub fn members(self) -> impl Iterator<Item = u32> {
        (0..64).filter(move |value| self.contains(*value))
    }

    pub fn below(self, limit: u32) -> Bits {
        Bits(self.0 & ((1 << limit) - 1))
    }

    /// The member that has `rank` smaller ones.
    pub fn nth(self, rank: u32) -> u32 {
        // Most fields are one unbroken range.
        let first = self.0.trailing_zeros();
        if rank < self.0.unbounded_shr(first).trailing_ones() {
            return first + rank;
        }
        (0..rank).fold(self.0, |rest, _| rest & (rest - 1)).trailing_zeros()
    }
}

impl FromIterator<u32> for Bits {
    fn from_iter<I: IntoIterator<Item = u32>>(values: I) -> Bits {
        Bits(values.into_iter().fold(0, |bits, value| bits | 1 << value))
    }
}
