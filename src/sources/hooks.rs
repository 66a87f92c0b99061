//! Points import slots at detours, for sources that intercept a fixed set of functions.

use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

use crate::loader::{Loaded, Object};

/// Makes the detour to a function's real address.
pub type Install = fn(usize) -> Option<usize>;

/// Tells whether a source wants an object's import of this name.
pub type Choose = fn(&Object, &[u8]) -> Option<Install>;

/// The detours by target, so that equal slots stay equal.
pub struct Hooks(Mutex<Option<BTreeMap<usize, Option<usize>>>>);

impl Hooks {
    pub const fn new() -> Self {
        Self(Mutex::new(None))
    }

    /// Looks at every object the first time, and later at the new ones.
    ///
    /// # Safety
    /// What `choose` gives for a name makes a detour that takes that function's calls.
    pub unsafe fn bind(&self, loaded: &Loaded, choose: impl Fn(&Object, &[u8]) -> Option<Install>) {
        let mut detours = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let is_first = detours.is_none();
        let detours = detours.get_or_insert_default();
        for object in loaded.objects.iter().filter(|object| (is_first || object.is_new) && !object.is_tracer()) {
            for import in object.imports() {
                let Some(install) = choose(object, import.name) else { continue };
                let Some(target) = import.target(loaded) else { continue };
                if let Some(detour) = *detours.entry(target).or_insert_with(|| install(target)) {
                    // SAFETY: the caller's promise.
                    unsafe { import.redirect(detour) };
                }
            }
        }
    }
}
