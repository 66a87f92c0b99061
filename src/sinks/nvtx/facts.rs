//! What `mpinvtx report` must know of a process, and no range says.
//!
//! Each fact is the name of a category that no range uses, so that it is in the report and not in the timeline.

use std::ffi::CString;
use std::sync::Once;
use std::sync::atomic::{AtomicBool, Ordering};

use super::abi;
use super::injection::callback;
use super::payload::Fields;
use super::schema::{HEADER_WORDS, Layout};
use super::tool::{Tool, call};
use crate::process::Identity;

/// Past those of the groups of functions.
const FIRST_CATEGORY: usize = 1000;
const FIRST_SCHEMA: usize = 100;

static HAS_EXCLUSIONS: AtomicBool = AtomicBool::new(false);

/// Calls that can wait have no ranges.
pub fn excluded() {
    HAS_EXCLUSIONS.store(true, Ordering::Relaxed);
}

impl Tool {
    pub(super) fn state_identity(&self, identity: Identity) {
        let facts = [
            Some(format!("rank={}", identity.rank)),
            identity.size.map(|size| format!("size={size}")),
            mpinvtx_settings::job_key().map(|key| format!("job={key}")),
            identity.library.lines().next().map(|library| format!("library={library}")),
            identity.is_spawned.then(|| "spawned=1".into()),
            HAS_EXCLUSIONS.load(Ordering::Relaxed).then(|| "excluded=1".into()),
        ];
        (1..).zip(facts.into_iter().flatten()).for_each(|(number, fact)| self.state(number, fact));
    }

    pub(super) fn state_pause(&self) {
        static STATED: Once = Once::new();
        STATED.call_once(|| self.state(0, "paused=1".into()));
    }

    /// The name of each word of a payload. nsys exports schemas without their process, though their ids differ.
    pub(super) fn state_schema(&self, id: u64, layout: Layout, fields: Fields) {
        let header = if layout == Layout::WholeRange { ",".repeat(HEADER_WORDS) } else { String::new() };
        let names = Vec::from_iter(fields.names().map(|name| name.to_string_lossy())).join(",");
        let number = FIRST_SCHEMA + layout as usize * Fields::COMBINATIONS + fields.index();
        self.state(number, format!("schema {id}={header}{names}"));
    }

    fn state(&self, number: usize, fact: String) {
        if let Ok(fact) = CString::new(fact) {
            call(callback(abi::DOMAIN_NAME_CATEGORY), [self.domain, FIRST_CATEGORY + number, fact.as_ptr() as usize]);
        }
    }
}
