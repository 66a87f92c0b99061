//! Lists of ranks or processors, kept as arithmetic runs so that they stay small in a large job.

use std::fmt;

use crate::wire::{wire_as, wire_struct};

wire_struct! {
    struct Stretch {
        pub first: i32,
        pub step: i32,
        pub count: u32,
    }
}

impl Stretch {
    fn at(&self, index: u32) -> i32 {
        self.first.wrapping_add(self.step.wrapping_mul(index as i32))
    }
}

/// An ordered list of numbers. It prints as `0-3,8`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Ranks(Vec<Stretch>);

impl Ranks {
    /// The most that a reader accepts.
    pub const LIMIT: usize = 1 << 24;

    pub fn len(&self) -> usize {
        self.0.iter().map(|stretch| stretch.count as usize).sum()
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = i32> + '_ {
        self.0.iter().flat_map(|stretch| (0..stretch.count).map(|index| stretch.at(index)))
    }
}

wire_as!(Ranks, Vec<Stretch>, |ranks| ranks.0.clone(), |stretches| {
    Some(Self(stretches)).filter(|ranks| ranks.len() <= Self::LIMIT)
});

impl FromIterator<i32> for Ranks {
    fn from_iter<I: IntoIterator<Item = i32>>(ranks: I) -> Self {
        let mut stretches: Vec<Stretch> = Vec::new();
        for rank in ranks {
            match stretches.last_mut() {
                Some(last) if last.count == 1 => (last.step, last.count) = (rank.wrapping_sub(last.first), 2),
                Some(last) if last.at(last.count) == rank => last.count += 1,
                _ => stretches.push(Stretch { first: rank, step: 1, count: 1 }),
            }
        }
        Self(stretches)
    }
}

impl fmt::Display for Ranks {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let ranks: Vec<i32> = self.iter().collect();
        let items = ranks.chunk_by(|a, b| a.checked_add(1) == Some(*b)).map(|run| match run {
            [first, .., last] => format!("{first}-{last}"),
            _ => run[0].to_string(),
        });
        out.pad(&items.collect::<Vec<_>>().join(","))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lists_keep_their_order_and_print_as_ranges() {
        let list = [8, 0, 1, 2, 3, 10, 12, 14];
        let ranks: Ranks = list.into_iter().collect();
        assert!(ranks.iter().eq(list));
        assert_eq!(ranks.to_string(), "8,0-3,10,12,14");
    }

    #[test]
    fn a_strided_list_is_one_stretch() {
        assert_eq!((0..100_000).step_by(4).collect::<Ranks>().0.len(), 1);
    }
}
