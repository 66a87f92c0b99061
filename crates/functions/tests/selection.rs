//! Lists, as users write them, against symbols.

use std::path::PathBuf;

use mpinvtx_functions::{Demangler, PRESETS, Place, Selection};
use mpinvtx_settings::Filter;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;

const PROGRAM: Place = Place::Program("app");
const LIBRARY: Place = Place::Library("libsolver.so.2");
const IMPORT: Place = Place::Import { library: "libsolver.so.2", own: false };
const FOURWF: &str = "__m_fft_MOD_fourwf";
const COMPUTE: &str = "_ZN9LAMMPS_NS7PairEAM7computeEii";

fn chooses(list: &str, symbol: &str, place: Place) -> bool {
    let selection = Selection::new(list, None);
    assert!(selection.problems().is_empty(), "{:?}", selection.problems());
    selection.choose(symbol, place, &Demangler::default()).is_some()
}

fn file(name: &str, text: &str) -> String {
    let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::write(&path, text).unwrap();
    format!("@{}", path.display())
}

#[test]
fn a_function_answers_to_its_source_names_and_its_symbol() {
    for (symbol, patterns) in [
        (FOURWF, "fourwf FOURWF m_fft::fourwf m_fft::* four* *wf fourwf() __m_fft_MOD_fourwf *_MOD_four*"),
        (COMPUTE, "compute PairEAM::compute LAMMPS_NS::Pair*::compute Pair*::comp* *::compute(int*) _ZN9LAMMPS*"),
        ("_ZN4GridIdE4fillB5cxx11IiEEvT_", "fill Grid::fill Grid<double>::*"),
        ("_ZN4GridclEi", "Grid::operator() Grid::*"),
        ("_ZN4GridD2Ev", "Grid::~Grid"),
        ("_ZNSt6vectorIiSaIiEE5clearEv", "std::vector::clear std::vector::*"),
        ("dgemm_", "dgemm dgemm_ [sd]gemm"),
        ("solve.part.0", "solve"),
        ("solve._omp_fn.0", "solve* solve._omp_fn.0"),
    ] {
        for pattern in patterns.split(' ') {
            assert!(chooses(pattern, symbol, PROGRAM), "{pattern} {symbol}");
        }
    }
}

#[test]
fn near_names_are_not_chosen() {
    for (symbol, patterns) in [
        (FOURWF, "four m_fft fft::fourwf m_other::fourwf"),
        (COMPUTE, "PairEAM Pair::compute EAM::compute *Eii"),
        ("_Z4stepR4Grid", "Grid *Grid*"),
        ("_ZThn8_N4Grid4stepEv", "step Grid::step"),
        ("solve._omp_fn.0", "solve"),
        ("solve.cold", "solve"),
    ] {
        for pattern in patterns.split(' ') {
            assert!(!chooses(pattern, symbol, PROGRAM), "{pattern} {symbol}");
        }
    }
}

#[test]
fn scopes_say_where_to_look() {
    let own_slot = Place::Import { library: "libsolver.so.2", own: true };
    let places = |list| [PROGRAM, LIBRARY, IMPORT, own_slot].map(|place| chooses(list, "dgemm_", place));
    assert_eq!(places("dgemm"), [true, true, true, true]);
    assert_eq!(places("*"), [true, false, false, false]);
    assert_eq!(places("*@libsolver"), [false, true, true, true]);
    assert_eq!(places("blas"), [true, false, true, false]);
    assert_eq!(places(&file("own", "program:\ndgemm")), [true, false, false, false]);
}

#[test]
fn a_copied_preset_works_like_the_preset() {
    let samples = [FOURWF, "zgemm_", "fftw_execute_dft", "H5Dwrite", "zhegv_", "nc_put_vara_double"];
    for ((name, text), symbol) in PRESETS.iter().zip(samples) {
        for list in [name.to_string(), file(name, text)] {
            let selection = Selection::new(&list, None);
            let chosen = samples.iter().filter(|s| selection.choose(s, PROGRAM, &Demangler::default()).is_some());
            assert_eq!(chosen.collect::<Vec<_>>(), [&symbol]);
            assert_eq!(selection.unmatched().count(), 0);
        }
    }
}

#[test]
fn a_filter_adds_what_it_includes_and_removes_what_it_excludes() {
    let text = "SCOREP_REGION_NAMES_BEGIN EXCLUDE a* INCLUDE asked MANGLED _Z1* SCOREP_REGION_NAMES_END";
    let chosen = |selection: Selection| {
        ["asked", "any", "_Z1fv", "other"].map(|s| selection.choose(s, PROGRAM, &Demangler::default()).is_some())
    };
    assert_eq!(chosen(Selection::new("any", Filter::parse(text).ok())), [true, false, true, false]);
    assert_eq!(chosen(Selection::new(&file("scorep", text), None)), [true, false, true, true]);
}

#[test]
fn a_filter_file_that_leaves_nothing_is_unmatched() {
    let list = file("none", "SCOREP_REGION_NAMES_BEGIN EXCLUDE * INCLUDE misspelt SCOREP_REGION_NAMES_END");
    let selection = Selection::new(&list, None);
    assert!(selection.choose(FOURWF, PROGRAM, &Demangler::default()).is_none());
    assert_eq!(selection.unmatched().collect::<Vec<_>>(), [&list]);
}

#[test]
fn bad_files_are_named_and_the_rest_of_the_list_holds() {
    for (list, cause) in [
        ("@/no/such/file".to_owned(), "No such file"),
        (file("empty", "# nothing\n"), "names no function"),
        (file("open", "SCOREP_REGION_NAMES_BEGIN"), "is missing"),
    ] {
        let selection = Selection::new(&format!("{list},fourwf"), None);
        assert!(matches!(selection.problems(), [problem] if problem.contains(cause)), "{list}");
        assert!(selection.may_choose(FOURWF));
    }
    assert!(chooses(&file("circle", "@circle fourwf"), FOURWF, PROGRAM));
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 64, ..Default::default() })]

    #[test]
    fn a_file_reads_the_same_however_it_was_saved(
        start in "\u{feff}?(# phases\r?\n)?",
        gap in "(\r\n|\r|\n|, ?|;|\t| # note\n){1,2}",
        quote in "[\"']?",
    ) {
        let list = file("my list", &format!("{start}{quote}FourWF{quote}{gap}Pair*::compute{gap}"));
        let selection = Selection::new(&list, None);
        for symbol in [FOURWF, COMPUTE] {
            prop_assert!(selection.choose(symbol, PROGRAM, &Demangler::default()).is_some());
        }
        prop_assert_eq!(selection.unmatched().count(), 0);
    }
}
