//! The loaded objects and their import slots.
//!
//! Nothing in a scan may call `dlopen`, `dlsym` or `dladdr`: their lock ranks above the one that a scan holds.

pub mod detour;
mod hooks;
mod import;
mod object;
mod versions;

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Mutex, PoisonError};

use rustc_hash::FxHashSet;

pub use hooks::{Choose, Hooks};
pub use import::Import;
pub use object::Object;

/// All objects, in load order.
pub struct Loaded<'a> {
    pub objects: Vec<Object<'a>>,
}

impl<'a> Loaded<'a> {
    pub fn program(&self) -> &Object<'a> {
        &self.objects[0]
    }

    pub fn containing(&self, address: usize) -> Option<&Object<'a>> {
        self.objects.iter().find(|object| object.contains(address))
    }

    /// The objects that export `name`, each with its address.
    pub fn definers(&self, name: &[u8]) -> impl Iterator<Item = (&Object<'a>, usize)> {
        self.objects.iter().filter_map(move |object| Some((object, object.lookup(name)?)))
    }

    /// What the dynamic linker would bind `name` to. Among objects opened later, only it knows the scopes.
    pub fn resolve(&self, name: &[u8]) -> Option<usize> {
        self.resolve_version(name, None)
    }

    fn resolve_version(&self, name: &[u8], version: Option<&[u8]>) -> Option<usize> {
        let mut definers = self.objects.iter().filter_map(|object| Some((object, object.binding(name, version)?)));
        let (first, address) = definers.next()?;
        (first.from_start || definers.next().is_none()).then_some(address)
    }
}

/// The loader's count of objects ever added, as of the last scan.
static SCANNED_ADDS: AtomicU64 = AtomicU64::new(0);

/// Touched only under the list's lock, so a thread that finds it set is inside its own scan.
static SCANNING: AtomicBool = AtomicBool::new(false);

struct Seen {
    /// By the address of an object's headers: whether it was there from the start.
    objects: BTreeMap<usize, bool>,
    removals: u64,
}

static SEEN: Mutex<Seen> = Mutex::new(Seen { objects: BTreeMap::new(), removals: 0 });

/// Calls `scan` if objects have been loaded since the last time. All objects are relocated by then.
///
/// Another tool may wrap a libc function that `scan` calls, and lead back here through `dlsym`. That does nothing.
pub fn scan_if_changed(scan: impl FnOnce(&Loaded)) {
    let mut scan = Some(scan);
    while scan.is_some() {
        let (adds, is_nested) = locked(|info| (info.dlpi_adds, SCANNING.load(Ordering::Relaxed)));
        if is_nested || adds == SCANNED_ADDS.load(Ordering::Acquire) {
            return;
        }
        wait_for_other_loads();
        locked(|info| {
            if let Some(scan) = scan.take_if(|_| info.dlpi_adds == adds) {
                SCANNING.store(true, Ordering::Relaxed);
                let mut loaded = list();
                note_new_objects(&mut loaded, adds - SCANNED_ADDS.load(Ordering::Relaxed), info.dlpi_subs);
                scan(&loaded);
                SCANNING.store(false, Ordering::Relaxed);
                SCANNED_ADDS.store(adds, Ordering::Release);
            }
        });
    }
}

/// Lets `read` look at the objects, some of which another thread may be relocating.
pub fn inspect<R>(read: impl FnOnce(&Loaded) -> R) -> R {
    locked(|_| {
        let mut loaded = list();
        let seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
        for object in &mut loaded.objects {
            object.from_start = seen.objects.get(&key(object)) == Some(&true);
        }
        drop(seen);
        read(&loaded)
    })
}

/// `added` objects have been loaded since the last scan, and `removals` ever unloaded.
fn note_new_objects(loaded: &mut Loaded, added: u64, removals: u64) {
    let mut seen = SEEN.lock().unwrap_or_else(PoisonError::into_inner);
    let first_scan = seen.objects.is_empty();
    if std::mem::replace(&mut seen.removals, removals) != removals {
        // A new object may lie where an old one did. The loader puts new ones at the end of its list.
        let older = &loaded.objects[..loaded.objects.len().saturating_sub(added as usize)];
        let older: FxHashSet<_> = older.iter().map(key).collect();
        seen.objects.retain(|key, from_start| *from_start || older.contains(key));
    }
    for object in &mut loaded.objects {
        object.is_new = !seen.objects.contains_key(&key(object));
        object.from_start = *seen.objects.entry(key(object)).or_insert(first_scan);
    }
}

fn key(object: &Object) -> usize {
    object.headers.as_ptr() as usize
}

/// An object is listed before it is relocated. `dladdr` takes the lock that `dlopen` holds from start to end.
fn wait_for_other_loads() {
    let mut info = std::mem::MaybeUninit::uninit();
    // SAFETY: `info` has room for the answer, and any address may be asked about.
    unsafe { libc::dladdr(std::ptr::null(), info.as_mut_ptr()) };
}

/// Only under `locked`, which keeps the objects loaded.
fn list<'a>() -> Loaded<'a> {
    let mut objects = Vec::new();
    iterate(&mut |info| {
        // SAFETY: the caller holds the list's lock for as long as it uses the objects.
        objects.push(unsafe { Object::new(info) });
        true
    });
    Loaded { objects }
}

/// Runs `work` under the recursive lock of the loader's list, so that no object comes or goes.
fn locked<R>(work: impl FnOnce(&libc::dl_phdr_info) -> R) -> R {
    let (mut work, mut result) = (Some(work), None);
    iterate(&mut |info| {
        result = work.take().map(|work| catch_unwind(AssertUnwindSafe(|| work(info))));
        false
    });
    result.expect("the program itself is always listed").unwrap_or_else(|panic| resume_unwind(panic))
}

/// Visits the objects while `visit` returns true.
fn iterate(mut visit: &mut dyn FnMut(&libc::dl_phdr_info) -> bool) {
    unsafe extern "C" fn each(info: *mut libc::dl_phdr_info, _: usize, visit: *mut c_void) -> c_int {
        // SAFETY: `visit` is the reference passed below, and `info` is the loader's.
        c_int::from(!unsafe { (*visit.cast::<&mut dyn FnMut(&libc::dl_phdr_info) -> bool>())(&*info) })
    }
    // SAFETY: `each` has the type that is asked for, and `visit` outlives the call.
    unsafe { libc::dl_iterate_phdr(Some(each), (&raw mut visit).cast()) };
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lookups_agree_with_the_dynamic_linker() {
        for name in [c"getpid", c"malloc", c"environ", c"_Unwind_Resume", c"no_such_symbol"] {
            // SAFETY: the name is a C string.
            let expected = unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) } as usize;
            let found = inspect(|loaded| loaded.definers(name.to_bytes()).next().map(|(_, address)| address));
            assert_eq!(found.unwrap_or(0), expected, "{name:?}");
        }
    }

    #[test]
    fn a_slot_leads_to_its_function() {
        inspect(|loaded| {
            let import = loaded.program().imports().find(|import| import.name == b"dl_iterate_phdr").unwrap();
            assert_eq!(import.target(loaded), Some(libc::dl_iterate_phdr as *const () as usize));
        });
    }
}
