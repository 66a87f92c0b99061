//! Decides which import slots to take over, and where their calls go.

use std::collections::HashMap;
use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};

use mpinvtx_format::NoteKind;

use super::api::{self, Api, Function, Symbol};
use super::call::Binding;
use super::library::Library;
use super::shapes::{self, Shape};
use super::{fortran, lookups, selection};
use crate::event::Group;
use crate::loader::{Loaded, Object};
use crate::sinks::recorder;
use crate::{process, say};

static API: OnceLock<Api> = OnceLock::new();
static BINDER: Mutex<Option<Binder>> = Mutex::new(None);

/// The detours into one MPI.
struct Binder {
    /// The address of its `PMPI_Init`. A program may unload one MPI, and load another.
    mark: usize,
    library: Option<&'static Library>,
    /// By function, target, and whether it is beneath a binding. Equal slots stay equal.
    detours: HashMap<(&'static str, usize, bool), Option<usize>>,
}

fn binder() -> MutexGuard<'static, Option<Binder>> {
    BINDER.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn library() -> Option<&'static Library> {
    binder().as_ref()?.library
}

/// Whether several threads may be in the MPI at once.
pub fn is_threaded() -> bool {
    library().is_none_or(|library| library.threaded.load(std::sync::atomic::Ordering::Relaxed))
}

fn is_mpi(object: &Object) -> bool {
    object.defines(b"PMPI_Init")
}

/// Serial stubs and profiling tools define `MPI_Init` only. Where one MPI wraps another, the outer comes first.
pub fn find_mpi<'a>(loaded: &'a Loaded) -> Option<&'a Object<'a>> {
    loaded.objects.iter().find(|object| is_mpi(object))
}

/// Whether its calls are the MPI's own. Open MPI's components use the public functions.
fn is_internal(object: &Object) -> bool {
    object.is_tracer()
        || is_mpi(object)
        || [&b"mca_"[..], b"libmca_"].iter().any(|name| object.name().starts_with(name))
}

/// Whether it turns Fortran calls into C calls.
fn is_fortran_binding(object: &Object) -> bool {
    let entries: [&[u8]; 4] = [b"mpi_init_", b"mpi_init__", b"mpi_init_f08_", b"MPI_Init_f08"];
    !object.is_program()
        && entries.iter().any(|entry| object.defines(entry))
        && (is_mpi(object) || !object.defines(b"MPI_Init"))
}

fn load_api() -> Api {
    let mut functions = api::functions();
    selection::apply_settings(&mut functions).into_iter().for_each(say::for_job);
    functions.iter_mut().for_each(|function| function.selected &= function.shape != "pcontrol");
    if functions.iter().any(|function| !function.selected && !matches!(function.group, Group::Local | Group::Init)) {
        recorder::note(NoteKind::Excluded, "some MPI calls were excluded");
        crate::sinks::nvtx::facts::excluded();
    }
    Api::new(functions.leak())
}

/// Takes over the MPI calls of the objects that are new, or of all if the MPI is. False if there is no MPI.
pub fn bind(loaded: &Loaded) -> bool {
    let Some(mpi) = find_mpi(loaded) else { return false };
    let (api, mark) = (API.get_or_init(load_api), mpi.lookup(b"PMPI_Init").unwrap_or(0));
    let mut binder = binder();
    binder.take_if(|binder| binder.mark != mark);
    let binder = binder.get_or_insert_with(|| {
        let library = Library::new(mpi, loaded).map(|library| &*Box::leak(Box::new(library)));
        Binder { mark, library, detours: HashMap::new() }
    });
    for object in loaded.objects.iter().filter(|object| (object.is_new || mpi.is_new) && !is_internal(object)) {
        let from = Importer { loaded, mpi, object, is_binding: is_fortran_binding(object) };
        for import in object.imports() {
            let detour = match api.symbol(import.name) {
                Some(symbol) => binder.detour(&from, import.name, symbol, || import.target(loaded)),
                None if import.name == b"dlsym" => import.target(loaded).and_then(lookups::detour),
                None => None,
            };
            if let Some(detour) = detour {
                // SAFETY: the detour forwards the call, with all its arguments.
                unsafe { import.redirect(detour) };
            }
        }
    }
    true
}

/// Whether `name` is an MPI function, for which `detour_for_lookup` may have an answer.
pub fn is_function(name: &[u8]) -> bool {
    API.get().and_then(|api| api.symbol(name)).is_some()
}

/// What to hand to the code at `caller`, for which `dlsym` has found `name` at `address`.
pub fn detour_for_lookup(loaded: &Loaded, caller: usize, name: &[u8], address: usize) -> Option<usize> {
    // Code that was made at run time belongs to no object.
    let object = loaded.containing(caller).unwrap_or(loaded.program());
    // A wrapper that looks for the function behind it has been counted already.
    if object.defines(name) {
        return None;
    }
    let from = Importer { loaded, mpi: find_mpi(loaded)?, object, is_binding: is_fortran_binding(object) };
    binder().as_mut()?.detour(&from, name, API.get()?.symbol(name)?, || Some(address))
}

struct Importer<'a> {
    loaded: &'a Loaded<'a>,
    mpi: &'a Object<'a>,
    object: &'a Object<'a>,
    is_binding: bool,
}

impl Importer<'_> {
    /// Where a C call of `function` goes: to the first profiling tool that wraps it, or else to the MPI.
    fn c_entry(&self, function: &Function, large: bool) -> Option<usize> {
        let name = [function.name.text.to_bytes(), if large { b"_c" } else { b"" }].concat();
        self.loaded.resolve(&name).filter(|&address| self.may_forward_to(address))
    }

    /// Not to a second MPI, whose handles we would misread. Nor to a wrapper that is linked into the program:
    /// the program calls that one directly, so all its calls are caught beneath it.
    fn may_forward_to(&self, address: usize) -> bool {
        let refused = |object: &Object| !std::ptr::eq(object, self.mpi) && (object.is_program() || is_mpi(object));
        !self.loaded.containing(address).is_some_and(refused)
    }

    /// The program calls its own Fortran wrappers directly, so their calls are caught beneath them.
    fn has_own_wrapper_for(&self, profiling_name: &[u8]) -> bool {
        let name = match profiling_name.strip_prefix(b"pmpir") {
            Some(rest) => [b"mpi", rest].concat(),
            None => profiling_name[1..].to_vec(),
        };
        self.object.is_program() && self.object.defines(&name)
    }

    /// A tool's Fortran wrapper may go round the binding, and hide the call from us. If the tool wraps the C
    /// function too, we go round its Fortran wrapper instead, and it gets the call there.
    fn fortran_entry(&self, name: &[u8], function: &Function, target: usize) -> Option<usize> {
        let (_, binding) = self.loaded.definers(name).find(|(object, _)| is_fortran_binding(object))?;
        let Some(tool) = self.loaded.containing(target).filter(|object| !is_fortran_binding(object)) else {
            return Some(target);
        };
        if !tool.is_program() && !is_mpi(tool) && tool.defines(function.name.text.to_bytes()) {
            return Some(binding);
        }
        // A library's own `mpi_start` may take any arguments, and is no MPI call.
        let profiling_name = format!("pmpi_{}", function.short_name.to_ascii_lowercase());
        let forwards =
            tool.imports().any(|import| import.name.to_ascii_lowercase().starts_with(profiling_name.as_bytes()));
        forwards.then_some(target)
    }
}

impl Binder {
    fn detour(
        &mut self,
        from: &Importer,
        name: &[u8],
        symbol: Symbol,
        target: impl FnOnce() -> Option<usize>,
    ) -> Option<usize> {
        let (Symbol::C { function, .. } | Symbol::Fortran { function, .. }) = symbol;
        let shape = shapes::of(function, self.library.is_some());
        // With no sink, all that is left to do is to learn the rank, and report the settings' problems.
        let wanted =
            if process::has_sink() { function.selected || shape.is_needed() } else { function.shape.ends_with("init") };
        if !wanted {
            return None;
        }
        match symbol {
            Symbol::Fortran { .. } if from.is_binding => None,
            Symbol::Fortran { profiling: true, .. } if !from.has_own_wrapper_for(name) => None,
            Symbol::Fortran { .. } => {
                let target = from.fortran_entry(name, function, target()?)?;
                *self
                    .detours
                    .entry((function.short_name, target, false))
                    .or_insert_with(|| fortran::entry(function, target))
            }
            Symbol::C { large, profiling, .. } => {
                let beneath = from.is_binding || profiling && !from.object.defines(&name[1..]);
                let wanted = match (profiling && !from.is_binding, beneath) {
                    // A call that the program hides from tools may still make or free a handle.
                    (true, true) => shapes::changes_handles(function),
                    (true, false) => from.object.is_program(),
                    (false, _) => true,
                };
                let provided = wanted && from.mpi.defines(&[&b"P"[usize::from(profiling)..], name].concat());
                let target = provided.then(target)?.filter(|&target| from.may_forward_to(target))?;
                self.c_detour(from, shape, function, target, large, beneath)
            }
        }
    }

    fn c_detour(
        &mut self,
        from: &Importer,
        shape: Shape,
        function: &'static Function,
        target: usize,
        large: bool,
        beneath: bool,
    ) -> Option<usize> {
        let library = self.library;
        *self.detours.entry((function.short_name, target, beneath)).or_insert_with(|| {
            let fortran_target = beneath.then(|| from.c_entry(function, large)).flatten().unwrap_or(target);
            // The large forms of two datatype queries have further arguments.
            let words = function.arity + if large && function.shape.is_empty() { 2 } else { 0 };
            shape.install(|decode| Binding { function, library, target, fortran_target, beneath, large, words, decode })
        })
    }
}
