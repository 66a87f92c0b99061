//! What lies at an address: its module, whether it is in a wrapper, and how to get to its caller.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use mpinvtx_format::{Frame, Module, ModuleId};
use mpinvtx_functions::{Binary, SourceName};
use mpinvtx_settings::variables::DEBUG_DIR;

use super::Recorder;
use super::unwind::{self, Step};
use crate::loader;

#[derive(Clone, Copy)]
pub struct Code {
    pub frame: Frame,
    pub is_wrapper: bool,
    pub step: Option<Step>,
}

/// A loaded object, as the loader knows it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Object {
    /// Empty for the program.
    path: PathBuf,
    build_id: Vec<u8>,
}

static MODULES: Mutex<BTreeMap<Object, ModuleId>> = Mutex::new(BTreeMap::new());
/// Read at the first question about a name.
static SYMBOLS: Mutex<BTreeMap<Object, Symbols>> = Mutex::new(BTreeMap::new());

/// The function that holds an instruction, as its source names it; in a stripped file, the file and the offset.
pub fn function_at(address: usize) -> Option<String> {
    let (object, address) = object_at(address)?;
    let name = object.with_name_at(address, |name| name.plain.into_owned());
    name.or_else(|| Some(format!("{}+{address:#x}", object.describe().path.file_name()?.display())))
}

impl Recorder {
    pub(super) fn code_at(&self, return_address: usize) -> Option<Code> {
        let (object, address) = object_at(return_address)?;
        let wrappers = &self.settings.wrappers;
        let matches =
            |name: SourceName| wrappers.iter().any(|it| it.matches(&name.qualified) || it.matches(&name.plain));
        let is_wrapper = !wrappers.is_empty() && object.with_name_at(address.saturating_sub(1), matches) == Some(true);
        let module = self.module(&object);
        let step = (is_wrapper || self.settings.depth > 1).then(|| step_at(return_address)).flatten();
        Some(Code { frame: Frame { module, address }, is_wrapper, step })
    }

    pub fn module(&self, object: &Object) -> ModuleId {
        let mut modules = MODULES.lock().unwrap_or_else(PoisonError::into_inner);
        *modules.entry(object.clone()).or_insert_with(|| self.writer.module(object.describe()))
    }
}

fn object_at(address: usize) -> Option<(Object, u64)> {
    loader::inspect(|loaded| {
        let object = loaded.containing(address)?;
        Some((Object::of(object), address.wrapping_sub(object.base) as u64))
    })
}

fn step_at(return_address: usize) -> Option<Step> {
    let entry = unwind::table_entry(return_address);
    loader::inspect(|loaded| {
        let segment = loaded.containing(entry)?.segments(libc::PT_LOAD).find(|segment| segment.contains(&entry))?;
        // SAFETY: the segment holds the unwind table, so it is readable, and the loader's lock keeps it.
        unsafe { Step::new(return_address, entry, segment) }
    })
}

impl Object {
    pub fn of(object: &loader::Object) -> Self {
        Self { path: OsStr::from_bytes(object.path.to_bytes()).into(), build_id: object.build_id().into() }
    }

    fn with_name_at<R>(&self, address: u64, read: impl FnOnce(SourceName) -> R) -> Option<R> {
        let mut symbols = SYMBOLS.lock().unwrap_or_else(PoisonError::into_inner);
        symbols.entry(self.clone()).or_insert_with(|| Symbols::read(self)).at(address).map(SourceName::of).map(read)
    }

    /// The program's own file, even if it has been replaced since the start.
    fn file(&self) -> PathBuf {
        if self.path.as_os_str().is_empty() { "/proc/self/exe".into() } else { self.path.clone() }
    }

    fn describe(&self) -> Module {
        let (file, mut module) = (self.file(), Module { build_id: self.build_id.clone(), ..Module::default() });
        if let Ok(facts) = file.metadata() {
            module.file_size = facts.len();
            module.modified_ns = (facts.mtime() as u64).wrapping_mul(1_000_000_000) + facts.mtime_nsec() as u64;
        }
        module.path = file.canonicalize().or_else(|_| file.read_link()).unwrap_or(file);
        module
    }
}

/// The functions of a file, by address. The names are copied, so that the file need not stay mapped.
#[derive(Default)]
struct Symbols {
    functions: Vec<(Range<u64>, Range<u32>)>,
    names: String,
}

impl Symbols {
    fn read(object: &Object) -> Self {
        let debug_dirs: Vec<_> = DEBUG_DIR.raw().iter().flat_map(std::env::split_paths).collect();
        let is_loaded_build = |file: &Binary| file.build_id().unwrap_or_default() == object.build_id;
        let mut symbols = Self::default();
        for function in
            Binary::open(&object.file(), &debug_dirs).ok().filter(is_loaded_build).iter().flat_map(Binary::functions)
        {
            let start = symbols.names.len() as u32;
            symbols.names += function.symbol;
            let code = function.address..function.address.saturating_add(function.size);
            symbols.functions.push((code, start..symbols.names.len() as u32));
        }
        symbols.functions.sort_unstable_by_key(|(code, _)| (code.start, code.end));
        symbols
    }

    fn at(&self, address: u64) -> Option<&str> {
        let after = self.functions.partition_point(|(code, _)| code.start <= address);
        let (_, name) = self.functions[..after].last().filter(|(code, _)| code.contains(&address))?;
        self.names.get(name.start as usize..name.end as usize)
    }
}
