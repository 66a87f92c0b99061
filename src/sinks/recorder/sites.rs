//! Finds the site of a call: the first frame outside the wrappers, and as many more as were asked for.
//!
//! Only a call from a wrapper walks the stack, and each frame of the walk costs one look-up.

use mpinvtx_format::{Frame, Site, SiteId};
use rustc_hash::FxHashMap;

use super::Recorder;
use super::unwind::{Registers, Step};
use crate::event::Name;
use crate::process;

const MOST_WRAPPERS: u32 = 12;
/// A thread that has met this many stacks starts afresh, so that its memory stays bounded.
const MOST_STACKS: usize = 4096;

/// The innermost frames of a call.
struct Stack {
    site: Site,
    /// None where the stack is as deep as is wanted, or as we can go.
    step: Option<Step>,
    id: Option<SiteId>,
}

#[derive(Default)]
pub struct Sites {
    stacks: Vec<Stack>,
    /// By the name or the shorter stack, and the next return address.
    longer: FxHashMap<(usize, usize), u32>,
}

impl Sites {
    /// The site, and whether the first return address alone decides it.
    ///
    /// # Safety
    /// The registers are those of a live frame of this thread.
    #[inline]
    pub unsafe fn find(&mut self, recorder: &Recorder, name: &'static Name, mut at: Registers) -> (SiteId, bool) {
        if self.stacks.len() > MOST_STACKS {
            *self = Self::default();
        }
        // No name lies at an address as low as an index.
        let mut shorter = std::ptr::from_ref(name) as usize;
        let mut is_first = true;
        loop {
            let index = match self.longer.get(&(shorter, at.return_address)) {
                Some(&index) => index as usize,
                None => self.add(recorder, name, shorter, at.return_address),
            };
            let stack = &mut self.stacks[index];
            // SAFETY: the frame is live, and the step is the one for its return address.
            let Some(caller) = stack.step.and_then(|step| unsafe { step.take(at) }) else {
                return (*stack.id.get_or_insert_with(|| recorder.writer.site(stack.site.clone())), is_first);
            };
            (shorter, at, is_first) = (index, caller, false);
        }
    }

    #[cold]
    fn add(&mut self, recorder: &Recorder, name: &Name, shorter: usize, return_address: usize) -> usize {
        let no_frames = || Site { name: recorder.name(name), ..Site::default() };
        let mut site = self.stacks.get(shorter).map_or_else(no_frames, |stack| stack.site.clone());
        let code = process::contained(|| recorder.code_at(return_address)).flatten();
        let is_in_wrappers = site.frames.len() == site.wrappers as usize && site.wrappers < MOST_WRAPPERS;
        site.wrappers += u32::from(is_in_wrappers && code.is_some_and(|code| code.is_wrapper));
        site.frames.extend::<Option<Frame>>(code.map(|code| code.frame));
        let wants_more = site.frames.len() < site.wrappers as usize + recorder.settings.depth;
        self.stacks.push(Stack { site, step: code.and_then(|code| code.step).filter(|_| wants_more), id: None });
        self.longer.insert((shorter, return_address), self.stacks.len() as u32 - 1);
        self.stacks.len() - 1
    }
}
