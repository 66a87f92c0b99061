//! Shell-style patterns that ignore letter case.

use std::ffi::CString;

#[derive(Clone, Debug)]
pub struct Glob {
    text: String,
    /// None for a plain name, which needs no `fnmatch`.
    pattern: Option<CString>,
}

impl Glob {
    pub fn new(text: &str) -> Self {
        // Lowered here, as FNM_CASEFOLD would follow the program's locale.
        let pattern = text.contains(['*', '?', '[', '\\']).then(|| lower_c_string(text)).flatten();
        Self { text: text.to_owned(), pattern }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    /// Whether it is a plain name, with no wildcard.
    pub fn is_literal(&self) -> bool {
        self.pattern.is_none()
    }

    pub fn matches(&self, name: &str) -> bool {
        let Some(pattern) = &self.pattern else {
            return self.text.eq_ignore_ascii_case(name);
        };
        // SAFETY: both are C strings that outlive the call.
        lower_c_string(name).is_some_and(|name| unsafe { libc::fnmatch(pattern.as_ptr(), name.as_ptr(), 0) } == 0)
    }
}

fn lower_c_string(text: &str) -> Option<CString> {
    CString::new(text.to_ascii_lowercase()).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn wildcards_and_names_ignore_case() {
        assert!(Glob::new("mpi_*SEND").matches("MPI_Isend"));
        assert!(Glob::new("MPI_[BS]sen?").matches("MPI_Ssend"));
        assert!(Glob::new("mpi_send").matches("MPI_Send"));
        assert!(!Glob::new("MPI_Send").matches("MPI_Sendrecv"));
    }
}
