//! Descriptions of our payloads, for the tool.

use std::ffi::CStr;

use super::abi;
use super::payload::Fields;

#[derive(Clone, Copy, PartialEq)]
pub enum Layout {
    /// For a direct pop.
    PayloadOnly,
    /// For a batch: `HEADER_WORDS`, then the payload.
    WholeRange,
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
pub fn of(layout: Layout, fields: Fields) -> &'static abi::SchemaAttributes {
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
    let (mut entries, flags, header_words) = match layout {
        Layout::PayloadOnly => (Vec::new(), 0, 0),
        Layout::WholeRange => {
            let header = vec![
                time(abi::ENTRY_BEGIN_TIME, c"begin"),
                time(abi::ENTRY_END_TIME, c"end"),
                entry(abi::ENTRY_MESSAGE, abi::TYPE_REGISTERED_STRING, c"name"),
                entry(0, abi::TYPE_COLOUR, c"colour"),
                entry(0, abi::TYPE_CATEGORY, c"category"),
            ];
            (header, abi::SCHEMA_PUSH_POP, HEADER_WORDS)
        }
    };
    entries.extend(fields.names().map(|name| entry(0, abi::TYPE_INT64, name)));
    Box::leak(Box::new(abi::SchemaAttributes {
        fields: abi::SCHEMA_FIELDS,
        name: 0,
        kind: abi::SCHEMA_STATIC,
        flags,
        entry_count: entries.len(),
        entries: entries.leak().as_ptr(),
        size: 8 * (header_words + fields.len()),
        unused: [0; 3],
    }))
}
