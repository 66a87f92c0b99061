//! From a linker symbol back to the name in the source.

mod fortran;

use std::borrow::Cow;
use std::collections::HashSet;

use cpp_demangle::{DemangleOptions, Symbol};

/// What a symbol stands for, of the function that the source names.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Piece {
    /// All of it, or a specialised copy such as `.isra.0`.
    Whole,
    /// What is left once its start has been inlined into its callers: `.part.0`.
    Rest,
    /// Code that is jumped to, never called: `.cold`.
    Cold,
    /// Something else that the compiler made from it, such as an OpenMP region.
    Derived,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SourceName<'a> {
    /// What to show: `fourwf`, or for C++ `LAMMPS_NS::PairEAM::compute`.
    pub plain: Cow<'a, str>,
    /// With its modules and hosts: `m_fft::fourwf`. For C and C++, the same as `plain`.
    pub qualified: Cow<'a, str>,
    pub piece: Piece,
    /// The compiler's ending, such as `._omp_fn.0`. Empty for a whole function.
    pub suffix: &'a str,
}

impl<'a> SourceName<'a> {
    /// A symbol that no known compiler made is its own name. nvfortran's modules need a [`Demangler`].
    pub fn of(symbol: &'a str) -> Self {
        Demangler::default().name(symbol)
    }
}

/// Names the symbols of one file.
///
/// nvfortran joins module and procedure with a plain `_`, so the joint can be found only by knowing the modules.
#[derive(Default)]
pub struct Demangler<'a> {
    nvfortran_modules: HashSet<&'a str>,
}

impl<'a> Demangler<'a> {
    /// `symbols` are the names and sizes of the file's functions, imports included.
    pub fn new(symbols: impl Iterator<Item = (&'a str, u64)> + Clone) -> Self {
        Self { nvfortran_modules: fortran::nvfortran_modules(symbols) }
    }

    pub fn name<'s>(&self, symbol: &'s str) -> SourceName<'s> {
        let (stem, suffix) = split_suffix(symbol);
        let piece = piece(suffix);
        let suffix = if piece == Piece::Whole { "" } else { suffix };
        let (plain, qualified) = if let Some(name) = cxx_name(stem) {
            (Cow::Owned(name.clone()), Cow::Owned(name))
        } else {
            match fortran::scopes(stem, &self.nvfortran_modules).as_deref() {
                None | Some([]) => (stem.into(), stem.into()),
                Some(&[name]) => (name.into(), name.into()),
                Some(scopes @ &[.., name]) => (name.into(), scopes.join("::").into()),
            }
        };
        SourceName { plain, qualified, piece, suffix }
    }
}

fn cxx_name(symbol: &str) -> Option<String> {
    // A thunk (`_ZT`) goes on to its function, so under that name it would count each call twice.
    if !symbol.starts_with("_Z") || symbol.starts_with("_ZT") {
        return None;
    }
    Symbol::new(symbol).ok()?.demangle_with_options(&DemangleOptions::new().no_params().no_return_type()).ok()
}

/// A C++ name with its parameters, as Score-P filters give it.
pub(crate) fn signature(symbol: &str) -> Option<String> {
    Symbol::new(split_suffix(symbol).0).ok()?.demangle().ok()
}

fn split_suffix(symbol: &str) -> (&str, &str) {
    let symbol = symbol.split_once('@').map_or(symbol, |(unversioned, _)| unversioned);
    let Some(first_dot) = symbol.find('.').filter(|&dot| dot > 0) else {
        return (symbol, "");
    };
    // A dot before the module's end joins a submodule to its parent.
    let module_end = symbol.find("_MOD_").or_else(|| symbol.find("_mp_")).unwrap_or(0).max(first_dot);
    symbol.split_at(symbol[module_end..].find('.').map_or(symbol.len(), |dot| module_end + dot))
}

fn piece(suffix: &str) -> Piece {
    const COPIES: [&str; 7] = ["isra", "constprop", "lto_priv", "localalias", "llvm", "__uniq", "specialized"];
    let words = || suffix.split('.').filter(|word| !word.bytes().all(|b| b.is_ascii_digit()) && !COPIES.contains(word));
    if words().next().is_none() {
        Piece::Whole
    } else if words().any(|word| matches!(word, "cold" | "eh" | "__part")) {
        Piece::Cold
    } else if words().all(|word| word == "part") {
        Piece::Rest
    } else {
        Piece::Derived
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    #[test]
    fn each_compiler_gives_the_source_name() {
        for (symbol, plain, qualified) in [
            ("solve", "solve", "solve"),
            ("dgemm_", "dgemm", "dgemm"),
            ("MAIN__", "MAIN__", "MAIN__"),
            ("memcpy@@GLIBC_2.14", "memcpy", "memcpy"),
            ("__m_fft_MOD_fourwf", "fourwf", "m_fft::fourwf"),
            ("__m_fft.impl_MOD_fourwf.constprop.0.isra.0", "fourwf", "m_fft::fourwf"),
            ("inner.3", "inner", "inner"),
            ("_QMm_fftPfourwf", "fourwf", "m_fft::fourwf"),
            ("_QMm_fftSimplFfourwfPinner", "inner", "m_fft::fourwf::inner"),
            ("_QFPinner", "inner", "inner"),
            ("_QQmain", "_QQmain", "_QQmain"),
            ("m_fft_mp_fourwf_", "fourwf", "m_fft::fourwf"),
            ("m_fft_MP_fourwf_", "fourwf", "m_fft::fourwf"),
            ("m_fft_mp_fourwf_IP_inner_", "inner", "m_fft::fourwf::inner"),
            ("fourwf$m_fft_", "fourwf", "m_fft::fourwf"),
            ("_ZN9LAMMPS_NS7PairEAM7computeEii", "LAMMPS_NS::PairEAM::compute", "LAMMPS_NS::PairEAM::compute"),
            ("_Z5twiceIdET_S0_", "twice<double>", "twice<double>"),
            ("_ZNK4Grid4sizeEv.isra.0", "Grid::size", "Grid::size"),
            ("_Znonsense", "_Znonsense", "_Znonsense"),
        ] {
            let name = SourceName::of(symbol);
            assert_eq!((&*name.plain, &*name.qualified, name.piece), (plain, qualified, Piece::Whole), "{symbol}");
        }
    }

    #[test]
    fn pieces_keep_their_function_and_their_ending() {
        for (symbol, piece, suffix) in [
            ("__m_MOD_f.part.0", Piece::Rest, ".part.0"),
            ("f.part.0.cold", Piece::Cold, ".part.0.cold"),
            ("_Z1fv.cold.1", Piece::Cold, ".cold.1"),
            ("f_._omp_fn.2", Piece::Derived, "._omp_fn.2"),
        ] {
            let name = SourceName::of(symbol);
            assert_eq!((&*name.plain, name.piece, name.suffix), ("f", piece, suffix));
        }
    }

    #[test]
    fn nvfortran_modules_are_known_by_their_empty_functions() {
        let symbols = [("m_", 1), ("m_fft_", 1), ("m_fft_fourwf_", 900), ("do_", 80), ("pgf90_alloc04_i8", 0)];
        let demangler = Demangler::new(symbols.into_iter());
        assert_eq!(demangler.name("m_fft_fourwf_").qualified, "m_fft::fourwf");
        assert_eq!(demangler.name("do_work_").qualified, "do_work");
        let another_compiler = Demangler::new(symbols[..4].iter().copied());
        assert_eq!(another_compiler.name("m_fft_fourwf_").qualified, "m_fft_fourwf");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn any_fortran_name_comes_back(module in "[a-l][a-l0-9_]{0,9}", name in "[a-l][a-l0-9_]{0,9}") {
            for symbol in [
                format!("__{module}_MOD_{name}"),
                format!("_QM{module}P{name}"),
                format!("{module}_mp_{name}_"),
                format!("{name}${module}_"),
            ] {
                prop_assert_eq!(SourceName::of(&symbol).qualified, format!("{module}::{name}"));
            }
        }

        #[test]
        fn any_symbol_has_a_name(symbol in "(_Z|_Q|__|[a-zé])(_MOD_|_mp_|_IP_|[a-zéMNPFE0-9$._]){0,12}") {
            let name = SourceName::of(&symbol);
            prop_assert!(!name.plain.is_empty() && name.qualified.ends_with(&*name.plain));
        }
    }
}
