//! The attached NVTX tool, and our domain in it.

use std::ffi::{CStr, CString};
use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::abi;
use super::injection::{self, Injection, Slots, callback};
use super::payload::Payload;
use super::schema::{self, Layout};
use crate::event::{self, Group, Kind, Name};
use crate::{process, say};

pub struct Tool {
    pub(super) domain: usize,
    pub(super) counters: &'static Slots<{ abi::EXTENSION_SLOTS }>,
    payloads: &'static Slots<{ abi::EXTENSION_SLOTS }>,
    /// nsys 2024 drops batches in silence, and loses its whole NVTX table over a schema for them.
    pub takes_batches: bool,
    /// Before 2025.6, a batched push/pop range that begins before the one before it ends the whole report.
    batch_style: u64,
    schemas: [OnceLock<u64>; 2 * Layout::KINDS],
}

/// A name as the tool knows it.
#[derive(Clone, Copy)]
pub struct Registered {
    pub string: usize,
    /// The colour in the low half and the category in the high half, as they lie in a batch.
    pub style: u64,
}

pub type Handle = OnceLock<Registered>;

static TOOL: OnceLock<Option<Box<Tool>>> = OnceLock::new();

/// Calls an NVTX function, or gives 0 if the tool lacks it. None of those that we use takes over three words.
pub(super) fn call(slot: &AtomicUsize, words: [usize; 3]) -> usize {
    let result = call_unnoted(slot, words);
    super::backlog::note_event();
    result
}

fn call_unnoted(slot: &AtomicUsize, [a, b, c]: [usize; 3]) -> usize {
    let function = slot.load(Ordering::Relaxed);
    // SAFETY: the tool stored null or a function there.
    let function =
        unsafe { std::mem::transmute::<usize, Option<extern "C" fn(usize, usize, usize) -> usize>>(function) };
    let _shield = process::shield();
    function.map_or(0, |function| function(a, b, c))
}

pub(super) fn address<T>(value: &T) -> usize {
    std::ptr::from_ref(value) as usize
}

impl Tool {
    /// Connects at the first event, so that a launcher or shell is never touched.
    pub fn get() -> Option<&'static Self> {
        if let Some(tool) = TOOL.get() {
            return tool.as_deref();
        }
        // Outside the `OnceLock`: another thread may hold the loader's lock, and have an event.
        let injection = Injection::open(&injection::tool_path()?);
        let complain = |cause| say::for_job(format!("NVTX_INJECTION64_PATH: {cause}; no NVTX ranges are emitted"));
        TOOL.get_or_init(|| Self::connect(injection.map_err(complain).ok()?)).as_deref()
    }

    pub fn connected() -> Option<&'static Self> {
        TOOL.get()?.as_deref()
    }

    pub fn register_string(&self, text: &CStr) -> usize {
        call_unnoted(callback(abi::DOMAIN_REGISTER_STRING), [self.domain, text.as_ptr() as usize, 0])
    }

    fn connect(injection: Injection) -> Option<Box<Self>> {
        if !injection.greet() {
            return None;
        }
        let domain = call(callback(abi::DOMAIN_CREATE), [c"mpinvtx".as_ptr() as usize, 0, 0]);
        for (group, name, _) in Group::ALL {
            let name = CString::new(name).ok()?;
            let category = category(Kind::Mpi(group)) as usize;
            call(callback(abi::DOMAIN_NAME_CATEGORY), [domain, category, name.as_ptr() as usize]);
        }
        let payloads = injection.extension(abi::PAYLOAD_EXTENSION);
        // Batches carry our ticks, so the tool must keep time by the same counter.
        let (before, theirs, after) = (event::now(), call(&payloads[abi::TIMESTAMP_GET], [0; 3]) as u64, event::now());
        let slack = event::roughly(1000);
        let takes_batches = (before.saturating_sub(slack).max(1)..after + slack).contains(&theirs)
            && payloads[abi::BATCH_SUBMIT].load(Ordering::Relaxed) != 0;
        let takes_any_order = injection.release.is_some_and(|release| release >= (2025, 6));
        let batch_style = if takes_any_order { abi::SCHEMA_PUSH_POP } else { abi::SCHEMA_START_END };
        let schemas = [const { OnceLock::new() }; 2 * Layout::KINDS];
        let counters = injection.extension(abi::COUNTERS_EXTENSION);
        Some(Box::new(Self { domain, counters, payloads, takes_batches, batch_style, schemas }))
    }

    #[inline(always)]
    pub fn registered(&self, name: &Name) -> Registered {
        *name.handles.nvtx.get_or_init(|| Registered {
            string: self.register_string(name.text),
            style: u64::from(category(name.kind)) << 32 | u64::from(0xff00_0000 | name.colour.unwrap_or(PLAIN_COLOUR)),
        })
    }

    pub(super) fn attributes(&self, name: &Name, number: Option<i64>) -> abi::EventAttributes {
        let Registered { string, style } = self.registered(name);
        abi::EventAttributes {
            category: (style >> 32) as u32,
            colour_type: abi::COLOUR_ARGB,
            colour: style as u32,
            payload_type: number.map_or(0, |_| abi::PAYLOAD_INT64),
            payload: number.unwrap_or(0),
            ..message(abi::MESSAGE_REGISTERED, string)
        }
    }

    pub fn push(&self, name: &Name, number: Option<i64>) {
        call(callback(abi::DOMAIN_RANGE_PUSH), [self.domain, address(&self.attributes(name, number)), 0]);
    }

    /// The payload goes with the pop: one given at the push would hide it.
    pub fn pop(&self, payload: &Payload) {
        if payload.fields.is_empty() || !self.takes_batches {
            call(callback(abi::DOMAIN_RANGE_POP), [self.domain, 0, 0]);
        } else {
            let mut room = [MaybeUninit::uninit(); Payload::LARGEST];
            let size = payload.write(&mut room);
            let schema = self.schema(Layout::of(payload, false));
            let data = abi::PayloadData { schema, size, data: room.as_ptr().cast() };
            call(&self.payloads[abi::RANGE_POP_PAYLOAD], [self.domain, address(&data), 1]);
        }
    }

    /// Puts finished ranges on the calling thread's row.
    pub fn submit(&self, layout: Layout, ranges: &[u8]) {
        let events = abi::PayloadData { schema: self.schema(layout), size: ranges.len(), data: ranges.as_ptr().cast() };
        let batch = abi::Batch { events, scope: abi::SCOPE_THIS_THREAD, flags: abi::BATCH_UNSORTED, unused: [0; 3] };
        call(&self.payloads[abi::BATCH_SUBMIT], [self.domain, address(&batch), 0]);
    }

    fn schema(&self, layout: Layout) -> u64 {
        *self.schemas[layout.index()].get_or_init(|| {
            let id = call(
                &self.payloads[abi::SCHEMA_REGISTER],
                [self.domain, address(schema::of(layout, self.batch_style)), 0],
            ) as u64;
            self.state_schema(id, layout);
            id
        })
    }

    pub fn mark_text(&self, text: &CStr) {
        let attributes = message(abi::MESSAGE_ASCII, text.as_ptr() as usize);
        call(callback(abi::DOMAIN_MARK), [self.domain, address(&attributes), 0]);
    }

    pub fn name_thread(&self, tid: u32, name: &CStr) {
        call(callback(abi::NAME_OS_THREAD), [tid as usize, name.as_ptr() as usize, 0]);
    }
}

const PLAIN_COLOUR: u32 = 0x76b900;

fn category(kind: Kind) -> u32 {
    match kind {
        Kind::Mpi(group) => group as u32 + 1,
        Kind::Marker | Kind::Function | Kind::OpenMp | Kind::Io => 0,
    }
}

fn message(message_type: i32, message: usize) -> abi::EventAttributes {
    let size = size_of::<abi::EventAttributes>() as u16;
    abi::EventAttributes { version: abi::VERSION, size, message_type, message, ..Default::default() }
}
