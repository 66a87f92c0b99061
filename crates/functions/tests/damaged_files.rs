//! A damaged binary gives an error or a list, never a panic.

use std::path::PathBuf;

use mpinvtx_functions::{Binary, Selection, survey};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 100, ..Default::default() })]

    #[test]
    fn any_damage_to_the_headers_is_survived(changes in prop::collection::vec((-2000isize..4000, any::<u8>()), 1..40)) {
        // A small program that every system has, with headers at both ends.
        let mut bytes = std::fs::read("/bin/sh").unwrap();
        for (at, byte) in changes {
            let at = at.rem_euclid(bytes.len() as isize) as usize;
            bytes[at] = byte;
        }
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("damaged");
        std::fs::write(&path, bytes).unwrap();
        match Binary::open(&path, &[]) {
            Ok(binary) => {
                let chosen = survey(&binary, true, &Selection::new("*", None));
                prop_assert!(chosen.is_sorted_by_key(|chosen| chosen.function.address));
            }
            Err(problem) => prop_assert!(problem.contains("damaged: it is not a sound 64-bit ELF file")),
        }
    }
}
