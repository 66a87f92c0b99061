//! Sets of ranks, written `0,4-7`.

use std::ops::RangeInclusive;
use std::str::FromStr;

use crate::text::list_items;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RankSet(Vec<RangeInclusive<u32>>);

impl RankSet {
    pub fn contains(&self, rank: u32) -> bool {
        self.0.iter().any(|range| range.contains(&rank))
    }

    pub fn lowest(&self) -> u32 {
        self.0.iter().map(|range| *range.start()).min().unwrap_or(0)
    }
}

impl FromStr for RankSet {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // "4 - 7" is one range, and word processors turn its hyphen into a dash.
        let joined = text.split(['-', '–']).map(str::trim).collect::<Vec<_>>().join("-");
        let ranges: Option<Vec<_>> = list_items(&joined).map(parse_range).collect();
        ranges
            .filter(|ranges| !ranges.is_empty())
            .map(Self)
            .ok_or_else(|| format!("{text:?} is not a list of ranks such as 0,4-7"))
    }
}

fn parse_range(item: &str) -> Option<RangeInclusive<u32>> {
    if item.eq_ignore_ascii_case("all") {
        return Some(0..=u32::MAX);
    }
    let (first, last) = item.split_once('-').unwrap_or((item, item));
    let last = if last.is_empty() { u32::MAX } else { last.parse().ok()? };
    Some(first.parse().ok()?..=last).filter(|range| !range.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn bad_lists_are_refused() {
        for text in ["zero", "7-4", "-1", "1-2-3", ",", "0x1", "99999999999"] {
            assert!(text.parse::<RankSet>().is_err(), "{text}");
        }
    }

    #[test]
    fn open_ranges_and_all() {
        let set: RankSet = "8-".parse().unwrap();
        assert!(set.contains(1 << 20) && !set.contains(7));
        assert!("ALL".parse::<RankSet>().unwrap().contains(3));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_spelling_gives_the_same_set(
            ranges in prop::collection::vec((0u32..50, 0u32..5), 1..6),
            comma in "[ \t]?[,; ][ \t]?",
            dash in " ?[-–] ?",
        ) {
            let items: Vec<_> = ranges.iter().map(|(first, more)| format!("{first}{dash}{}", first + more)).collect();
            let set: RankSet = (items.join(&comma) + "\r\n").parse().unwrap();
            for rank in 0..60 {
                let expected = ranges.iter().any(|&(first, more)| (first..=first + more).contains(&rank));
                prop_assert_eq!(set.contains(rank), expected);
            }
        }
    }
}
