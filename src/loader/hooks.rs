//! Points import slots at detours, for those who intercept a fixed set of functions.

use std::sync::atomic::{AtomicBool, Ordering};

use super::detour::{ByTarget, Install};
use super::{Loaded, Object};

/// Tells whether an object's import of this name is wanted.
pub type Choose = fn(&Object, &[u8]) -> Option<Install>;

pub struct Hooks {
    detours: ByTarget,
    has_bound: AtomicBool,
}

impl Hooks {
    pub const fn new() -> Self {
        Self { detours: ByTarget::new(), has_bound: AtomicBool::new(false) }
    }

    /// Looks at every object the first time, and later at the new ones.
    ///
    /// # Safety
    /// What `choose` gives for a name makes a detour that takes that function's calls.
    pub unsafe fn bind(&self, loaded: &Loaded, choose: impl Fn(&Object, &[u8]) -> Option<Install>) {
        let is_first = !self.has_bound.swap(true, Ordering::Relaxed);
        for object in loaded.objects.iter().filter(|object| (is_first || object.is_new) && !object.is_tracer()) {
            for import in object.imports() {
                let Some(install) = choose(object, import.name) else { continue };
                if let Some(detour) = import.target(loaded).and_then(|target| self.detours.to(target, install)) {
                    // SAFETY: the caller's promise.
                    unsafe { import.redirect(detour) };
                }
            }
        }
    }
}
