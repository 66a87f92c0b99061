//! The table of MPI functions, read from api.txt in a process that has an MPI.

use std::collections::HashMap;
use std::ffi::CString;

use crate::event::{Group, Kind, Name};

/// When the operation that a call describes takes place.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Blocking,
    /// It starts now, and the last argument is its request.
    Request,
    /// It takes place at each start of the request in the last argument.
    Persistent,
}

pub struct Function {
    /// Without `MPI_`.
    pub short_name: &'static str,
    pub name: &'static Name,
    pub group: Group,
    pub arity: usize,
    /// Empty where the arguments do not matter.
    pub shape: &'static str,
    /// The position of the argument that the shape needs.
    pub position: usize,
    pub mode: Mode,
    /// Whether the user wants its calls as ranges.
    pub selected: bool,
}

pub fn functions() -> Vec<Function> {
    let mut group = Group::Local;
    let mut functions = Vec::new();
    for line in include_str!("api.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        match line.strip_prefix('[') {
            Some(heading) => group = Group::named(heading.trim_end_matches(']')).expect("a heading is a group"),
            None => functions.push(parse(line, group).expect("a line has a name and an arity")),
        }
    }
    functions
}

fn parse(line: &'static str, group: Group) -> Option<Function> {
    let mut words = line.split(' ');
    let (short_name, arity, shape) = (words.next()?, words.next()?.parse().ok()?, words.next().unwrap_or(""));
    let (mut position, mut mode) = (0, Mode::Blocking);
    for word in words {
        match word {
            "request" => mode = Mode::Request,
            "persistent" => mode = Mode::Persistent,
            number => position = number.parse().ok()?,
        }
    }
    let name = Name::register(CString::new(format!("MPI_{short_name}")).ok()?, Kind::Mpi(group), Some(group.colour()));
    Some(Function { short_name, name, group, arity, shape, position, mode, selected: group != Group::Local })
}

/// What a symbol stands for.
#[derive(Clone, Copy)]
pub enum Symbol {
    /// `MPI_Send`, or `PMPI_Send`. A large form has 64-bit counts.
    C { function: &'static Function, large: bool, profiling: bool },
    /// `mpi_send_`, `MPI_SEND`, `mpi_send_f08ts_` and the like, or their profiling names.
    Fortran { function: &'static Function, profiling: bool },
}

/// What the Fortran bindings add to a name, before any trailing underscores.
const FORTRAN_ENDINGS: [&str; 6] = ["_large", "_f08ts", "_f08", "_fts", "_cptr", "_c"];

pub struct Api {
    by_lower_name: HashMap<String, &'static Function>,
}

impl Api {
    pub fn new(functions: &'static [Function]) -> Self {
        Self { by_lower_name: functions.iter().map(|f| (f.short_name.to_ascii_lowercase(), f)).collect() }
    }

    pub fn symbol(&self, symbol: &[u8]) -> Option<Symbol> {
        let (profiling, name) = match symbol {
            [b'P', b'M', b'P', b'I', b'_', name @ ..]
            | [b'p', b'm', b'p', b'i', b'_', name @ ..]
            | [b'p', b'm', b'p', b'i', b'r', b'_', name @ ..] => (true, name),
            [b'M', b'P', b'I', b'_', name @ ..] | [b'm', b'p', b'i', b'_', name @ ..] => (false, name),
            _ => return None,
        };
        let name = str::from_utf8(name).ok()?;
        let lower = name.to_ascii_lowercase();
        let plain = FORTRAN_ENDINGS
            .iter()
            .fold(lower.trim_end_matches('_'), |rest, ending| rest.strip_suffix(ending).unwrap_or(rest));
        let function = *self.by_lower_name.get(plain)?;
        match name.strip_prefix(function.short_name).filter(|_| symbol[0].is_ascii_uppercase()) {
            Some(ending @ ("" | "_c")) => Some(Symbol::C { function, large: ending == "_c", profiling }),
            _ => Some(Symbol::Fortran { function, profiling }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_finds_its_function() {
        let api = Api::new(functions().leak());
        let meaning = |symbol: &str| match api.symbol(symbol.as_bytes()) {
            Some(Symbol::C { function, large, profiling }) => format!("C {} {large} {profiling}", function.short_name),
            Some(Symbol::Fortran { function, profiling }) => format!("Fortran {} {profiling}", function.short_name),
            None => String::new(),
        };
        assert_eq!(meaning("MPI_Send"), "C Send false false");
        assert_eq!(meaning("PMPI_Send_c"), "C Send true true");
        assert_eq!(meaning("MPI_Status_c2f08"), "C Status_c2f08 false false");
        assert_eq!(meaning("mpi_alloc_mem_cptr_"), "Fortran Alloc_mem false");
        let spellings = "mpi_send mpi_send_ mpi_send__ MPI_SEND MPI_Send_f08 mpi_send_f08_ mpi_send_f08ts_ \
            mpi_send_f08ts_large_ mpi_send_c_f08ts_";
        spellings.split(' ').for_each(|symbol| assert_eq!(meaning(symbol), "Fortran Send false", "{symbol}"));
        let profiling = ["PMPI_SEND", "pmpi_send_", "pmpir_send_f08ts_"];
        profiling.iter().for_each(|symbol| assert_eq!(meaning(symbol), "Fortran Send true", "{symbol}"));
        let strangers = ["MPI_Sender", "mpi_fortran_in_place_", "MPI_", "printf"];
        strangers.iter().for_each(|symbol| assert_eq!(meaning(symbol), "", "{symbol}"));
    }
}
