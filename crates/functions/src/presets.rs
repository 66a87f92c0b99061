//! The lists of functions that are built in.

/// Names and texts. The texts have the form of a user's own `@file`.
pub static PRESETS: [(&str, &str); 6] = [
    ("abinit", include_str!("../presets/abinit.txt")),
    ("blas", include_str!("../presets/blas.txt")),
    ("fftw", include_str!("../presets/fftw.txt")),
    ("hdf5", include_str!("../presets/hdf5.txt")),
    ("lapack", include_str!("../presets/lapack.txt")),
    ("netcdf", include_str!("../presets/netcdf.txt")),
];

pub fn preset(name: &str) -> Option<&'static str> {
    PRESETS.iter().find(|(known, _)| known.eq_ignore_ascii_case(name)).map(|&(_, text)| text)
}
