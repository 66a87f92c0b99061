//! Descriptions of our payloads, for the tool.

use std::ffi::CStr;

use super::abi;
use super::payload::{Fields, Payload, Widths};

/// What a schema describes.
#[derive(Clone, Copy)]
pub struct Layout {
    /// In a batch the header comes before the payload. A direct pop has only the payload.
    pub has_header: bool,
    pub fields: Fields,
    pub widths: Widths,
}

impl Layout {
    /// Of those that have a header, and of those that have none.
    pub const KINDS: usize = Widths::COUNT * Fields::COMBINATIONS;

    #[inline(always)]
    pub fn of(payload: &Payload, has_header: bool) -> Self {
        Self { has_header, fields: payload.fields, widths: payload.widths }
    }

    /// Below twice `KINDS`, and with a header below `KINDS`.
    #[inline(always)]
    pub fn index(self) -> usize {
        usize::from(!self.has_header) * Self::KINDS + self.widths as usize * Fields::COMBINATIONS + self.fields.index()
    }
}

/// Begin, end, name, and colour with category.
pub const HEADER_WORDS: usize = 4;

static TSC: abi::TimeSemantics = abi::TimeSemantics {
    size: size_of::<abi::TimeSemantics>() as u32,
    id: abi::SEMANTIC_TIME.0,
    version: abi::SEMANTIC_TIME.1,
    next: 0,
    domain: abi::TIMESTAMP_TSC,
};

/// Made once for each combination in use, and kept, as the tool may look at it later.
pub fn of(layout: Layout, range_style: u64) -> &'static abi::SchemaAttributes {
    let entry = |flags, kind, name: &'static CStr| abi::SchemaEntry {
        flags,
        kind,
        name: name.as_ptr(),
        description: 0,
        detail: 0,
        offset: 0,
        semantics: std::ptr::null(),
        reserved: 0,
    };
    let time = |flags, name| abi::SchemaEntry { semantics: &TSC, ..entry(flags, abi::TYPE_INT64, name) };
    let (mut entries, mut size) = (Vec::new(), 0);
    if layout.has_header {
        entries = vec![
            time(abi::ENTRY_BEGIN_TIME, c"begin"),
            time(abi::ENTRY_END_TIME, c"end"),
            entry(abi::ENTRY_MESSAGE, abi::TYPE_REGISTERED_STRING, c"name"),
            entry(0, abi::TYPE_COLOUR, c"colour"),
            entry(0, abi::TYPE_CATEGORY, c"category"),
        ];
        size = 8 * HEADER_WORDS;
    }
    for (name, bytes) in layout.fields.entries(layout.widths) {
        let kinds = [abi::TYPE_UINT8, abi::TYPE_UINT16, abi::TYPE_UINT32, abi::TYPE_INT64];
        entries.push(entry(0, kinds[bytes.ilog2() as usize], name));
        size += bytes;
    }
    Box::leak(Box::new(abi::SchemaAttributes {
        fields: abi::SCHEMA_FIELDS,
        name: 0,
        kind: abi::SCHEMA_STATIC,
        flags: if layout.has_header { range_style } else { 0 },
        entry_count: entries.len(),
        entries: entries.leak().as_ptr(),
        size,
        alignment: 1,
        unused: [0; 2],
    }))
}
