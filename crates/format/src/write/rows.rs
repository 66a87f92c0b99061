//! A thread's call tree: finds the row of the profile for each call.

use rustc_hash::FxHashMap;

use super::memory::Cell;
use super::process::ProcessWriter;
use crate::block::{Head, row};
use crate::definitions::{Kind, NameId, NoteKind, SiteId};

/// Past this many rows, new ones lose their place in the tree, so that memory stays bounded.
const TREE_LIMIT: usize = 14_000;

/// What a caller knows of a call before it knows the site. The numbers are the caller's own, and are not stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Place {
    pub address: u64,
    pub name: u32,
}

impl Place {
    /// Addresses that no code has stand for a site itself, as a range or with other flags.
    fn of_site(site: SiteId, flags: u8) -> Self {
        Self { address: !u64::from(flags), name: site.0 }
    }
}

/// A row under the range that was open when it was found. It is valid only while that range is the innermost.
#[derive(Clone, Copy, Debug)]
pub struct RowId(pub(super) u32);

/// A place under a parent.
type Key = (u64, u64);

pub(super) struct Node {
    pub cell: Cell,
    pub site: SiteId,
    parent: u32,
    name: NameId,
    kind: Kind,
    flags: u8,
    /// The size of the message that it booked last, and its block.
    pub sizes: (u64, Option<Cell>),
    pub polls: Option<Cell>,
    /// What was looked up after this row the last time. In a loop that saves the hash table.
    next: (Key, u32),
}

pub(super) struct Rows {
    /// Node 0 is the root, which is no row. None is ever removed.
    nodes: Vec<Node>,
    /// These two, like every node's `parent` and `next`, are indices of nodes.
    current: u32,
    previous: u32,
    index: FxHashMap<Key, u32>,
    /// For each open detached row, the range around it and when that was entered.
    around_detached: Vec<(u32, u64)>,
}

impl Rows {
    /// `scratch` takes the figures that belong to no row.
    pub fn new(scratch: Cell) -> Self {
        let nodes = vec![Node::new(scratch, SiteId(0), 0, (NameId(u32::MAX), Kind::Other), row::DETACHED)];
        Self { nodes, current: 0, previous: 0, index: FxHashMap::default(), around_detached: Vec::new() }
    }

    pub fn root(&self) -> &Node {
        &self.nodes[0]
    }

    pub fn node(&mut self, row: RowId) -> &mut Node {
        &mut self.nodes[row.0 as usize]
    }

    /// The innermost open range, or the root.
    #[inline(always)]
    pub fn current(&mut self) -> (RowId, &mut Node) {
        // SAFETY: see the field.
        (RowId(self.current), unsafe { self.nodes.get_unchecked_mut(self.current as usize) })
    }

    #[inline(always)]
    pub fn enter(&mut self, row: RowId, ticks: u64) -> SiteId {
        let node = &self.nodes[row.0 as usize];
        let (site, cell) = (node.site, node.cell);
        if node.is_detached() {
            self.enter_detached(cell);
        }
        cell.set(row::LAST, ticks | row::OPEN);
        self.current = row.0;
        site
    }

    #[cold]
    fn enter_detached(&mut self, cell: Cell) {
        self.around_detached.push((self.current, cell.get(row::LAST)));
    }

    #[inline(always)]
    pub fn leave(&mut self, ticks: u64) {
        let (_, node) = self.current();
        node.book(node.cell.get(row::LAST) & !row::OPEN, ticks);
        let (parent, cell, is_detached) = (node.parent, node.cell, node.is_detached());
        self.current = parent;
        if is_detached {
            self.leave_detached(cell);
        }
    }

    #[cold]
    fn leave_detached(&mut self, cell: Cell) {
        let Some((around, last)) = self.around_detached.pop() else { return };
        self.current = around;
        if last & row::OPEN != 0 {
            cell.set(row::LAST, last);
        }
    }

    #[inline(always)]
    fn key(place: Place, parent: u32) -> Key {
        (place.address, u64::from(place.name) << 32 | u64::from(parent))
    }

    #[inline(always)]
    pub fn find(&mut self, place: Place) -> Option<RowId> {
        let key = Self::key(place, self.current);
        // SAFETY: see the field.
        let (guess, mut number) = unsafe { self.nodes.get_unchecked(self.previous as usize) }.next;
        if guess != key {
            number = self.look_up(key)?;
        }
        self.previous = number;
        Some(RowId(number))
    }

    #[cold]
    #[inline(never)]
    fn look_up(&mut self, key: Key) -> Option<u32> {
        let number = *self.index.get(&key)?;
        self.nodes[self.previous as usize].next = (key, number);
        Some(number)
    }

    /// Lets `find` give this row for this place.
    pub fn remember(&mut self, place: Place, row: RowId) {
        assert!((row.0 as usize) < self.nodes.len());
        // What a detached row's flags are depends on more than its parent.
        if self.index.len() < 2 * TREE_LIMIT && self.around_detached.is_empty() {
            self.index.insert(Self::key(place, self.current), row.0);
        }
    }

    #[inline]
    pub fn of_site(&mut self, process: &ProcessWriter, thread: u16, site: SiteId, flags: u8) -> RowId {
        self.find(Place::of_site(site, flags)).unwrap_or_else(|| RowId(self.add(process, thread, site, flags)))
    }

    /// Where even a detached row cannot be had, this gives the root.
    #[cold]
    fn add(&mut self, process: &ProcessWriter, thread: u16, site: SiteId, own_flags: u8) -> u32 {
        let mut state = process.lock();
        let name = state.site_names.get(site.0 as usize).copied().unwrap_or(NameId(u32::MAX));
        let kind = state.kinds.get(name.0 as usize).copied().unwrap_or_default();
        let (mut parent, mut flags) = (self.current, own_flags);
        if flags & row::OVERLAPPING != 0 {
            parent = 0;
        } else {
            flags |= self.flags_from_open_ranges(name);
        }
        let mut key = Self::key(Place::of_site(site, own_flags), parent);
        if self.nodes.len() >= TREE_LIMIT || !self.around_detached.is_empty() {
            (parent, flags) = (0, flags | row::DETACHED);
            key = Self::key(Place::of_site(site, flags), 0);
        }
        if let Some(&number) = self.index.get(&key) {
            return number;
        }
        if flags & row::DETACHED != 0 {
            state.note(NoteKind::Coarse, "the call tree is too large, so some exclusive times are unknown");
        }
        let number = self.nodes.len() as u32;
        let head = Head { flags, ..Head::new(row::KIND, thread, 1) };
        let block = (number < row::LIMIT).then(|| state.allocate(head, row::key(number, parent, site.0))).flatten();
        let Some(block) = block else {
            state.note(NoteKind::Lost, "the profile had no room for some calls");
            return 0;
        };
        block.set(row::LEAST, u64::MAX);
        state.mpi_rows.extend((kind == Kind::Mpi).then_some(block.first_unit()));
        self.nodes.push(Node::new(block.first_unit(), site, parent, (name, kind), flags));
        self.index.insert(key, number);
        number
    }

    fn flags_from_open_ranges(&self, name: NameId) -> u8 {
        let (mut number, mut detached, mut flags) = (self.current, self.around_detached.iter().rev(), 0);
        // Deep recursion finds its name at once, so this walk is short.
        while number != 0 && flags & row::RECURSIVE == 0 {
            let node = &self.nodes[number as usize];
            flags |= node.flags & row::IN_MPI | if node.kind == Kind::Mpi { row::IN_MPI } else { 0 };
            flags |= if node.name == name { row::RECURSIVE } else { 0 };
            number = if node.is_detached() { detached.next().map_or(0, |around| around.0) } else { node.parent };
        }
        flags
    }
}

impl Node {
    fn new(cell: Cell, site: SiteId, parent: u32, (name, kind): (NameId, Kind), flags: u8) -> Self {
        let next = ((u64::MAX, u64::MAX), 0);
        Self { cell, site, parent, name, kind, flags, sizes: (0, None), polls: None, next }
    }

    #[inline(always)]
    fn is_detached(&self) -> bool {
        self.flags & row::DETACHED != 0
    }

    /// The count comes last, so that a call that is counted is whole.
    #[inline(always)]
    pub fn book(&self, start: u64, end: u64) {
        let (cell, ticks) = (self.cell, end.saturating_sub(start));
        cell.add(row::TICKS, ticks);
        if ticks < cell.get(row::LEAST) {
            cell.set(row::LEAST, ticks);
        }
        if ticks > cell.get(row::MOST) {
            cell.set(row::MOST, ticks);
        }
        cell.set(row::LAST, end & !row::OPEN);
        cell.publish(row::CALLS, cell.get(row::CALLS) + 1);
    }
}
