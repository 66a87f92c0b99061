//! One intercepted C call: its range, and what its arguments say.

use std::sync::atomic::Ordering;

use super::abi::{Handle, SUCCESS};
use super::api::{Function, Mode};
use super::awaited::Latest;
use super::communicator::Communicator;
use super::communicators::{Origin, share};
use super::library::Library;
use super::requests::{Outcome, Pending};
use super::shapes::Decode;
use super::{error_handlers, fortran};
use crate::event::{self, Caller, Operation, Range, Record, Start, Thread, Ticks, rarely};
use crate::loader::detour::Args;
use crate::process;
use crate::sinks::Sink;

/// What a handler knows about the slot that it was called through.
pub struct Binding {
    pub function: &'static Function,
    /// None for an MPI whose interface we do not know.
    pub library: Option<&'static Library>,
    /// What the slot led to.
    pub target: usize,
    /// Where a call goes that came from a Fortran entry.
    pub fortran_target: usize,
    /// The slot is a Fortran binding's, or a `PMPI_` one. Its calls are ranges only on behalf of a Fortran entry.
    pub beneath: bool,
    /// Counts have 64 bits.
    pub large: bool,
    /// How many arguments to hand on.
    pub words: usize,
    pub decode: Decode,
}

/// A call on its way into the MPI.
#[derive(Clone, Copy)]
pub struct Entered {
    pub target: usize,
    /// `NONE` if the call has no range.
    pub caller: Caller,
    /// None if we take no notice of the call.
    pub begin: Option<Ticks>,
}

/// Ends a range if an error handler throws through the call.
struct Unwinding(Caller);

impl Drop for Unwinding {
    #[cold]
    fn drop(&mut self) {
        if self.0 != Caller::NONE {
            event::with_thread(|thread| thread.end_call(self.0));
        }
    }
}

impl Binding {
    /// `is_poll` is a closure so that each handler gets its own `catch_unwind`: one that is shared is not inlined.
    #[inline(always)]
    pub fn enter(&self, args: Args, is_poll: impl FnOnce() -> bool) -> Entered {
        let (target, mut caller, begin) = match fortran::take_entry(self.function) {
            Some(entry) => (self.fortran_target, entry.caller, Some(entry.begin)),
            None => (self.target, if self.beneath { Caller::NONE } else { args.caller() }, None),
        };
        if !self.function.selected || process::is_paused() {
            rarely();
            caller = Caller::NONE;
        }
        let begin = event::with_thread(
            #[inline(always)]
            move |thread| {
                let range = Range::of_call(self.function.name, caller, begin.unwrap_or_else(event::now));
                match (caller != Caller::NONE, is_poll()) {
                    (true, true) => thread.enter_poll(range),
                    (true, false) => {
                        thread.latest_call = Some(Latest { binding: self.into(), args });
                        thread.enter(range, Start::Now);
                    }
                    (false, _) => rarely(),
                }
                range.begin
            },
        );
        Entered { target, caller: begin.map_or(Caller::NONE, |_| caller), begin }
    }

    /// # Safety
    /// `args` are those of a call through this binding, and its function returns `R`.
    #[inline(always)]
    pub unsafe fn forward<R>(&self, entered: Entered, args: Args) -> R {
        let unwinding = Unwinding(entered.caller);
        // SAFETY: the caller's promise.
        let result = unsafe { args.forward(entered.target, self.words) };
        std::mem::forget(unwinding);
        result
    }

    /// Lets `decode` record what the call did, and ends its range.
    #[inline(always)]
    pub fn leave(&self, entered: Entered, args: Args, decode: impl FnOnce(&mut Call)) {
        let Some(begin) = entered.begin else { return rarely() };
        event::with_thread(
            #[inline(always)]
            |thread| {
                let end = event::now();
                let ranged = entered.caller != Caller::NONE && thread.returned(entered.caller, end);
                if let Some(library) = self.library {
                    let (function, large) = (self.function, self.large);
                    decode(&mut Call {
                        args,
                        library,
                        function,
                        large,
                        begin,
                        end,
                        ranged,
                        is_truncated: false,
                        thread,
                    });
                }
                if ranged {
                    thread.leave(end);
                }
            },
        );
    }

    /// A whole call. Its arguments are looked at only if the MPI has accepted them.
    ///
    /// # Safety
    /// As for `forward`.
    #[inline(always)]
    pub unsafe fn trace(&self, args: Args, decode: impl FnOnce(&mut Call)) -> usize {
        // SAFETY: the caller's promise.
        unsafe { self.trace_poll(args, false, || false, decode) }
    }

    /// Like `trace`, but a call that succeeds with `found_nothing` is folded.
    ///
    /// # Safety
    /// As for `forward`.
    #[inline(always)]
    pub unsafe fn trace_poll(
        &self,
        args: Args,
        is_poll: bool,
        found_nothing: impl FnOnce() -> bool,
        decode: impl FnOnce(&mut Call),
    ) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            self.trace_any_outcome(
                args,
                is_poll,
                found_nothing,
                #[inline(always)]
                |call, code| {
                    if code == SUCCESS {
                        decode(call);
                    }
                },
            )
        }
    }

    /// Like `trace`, for a blocking receive, whose arguments have been accepted even if its message was too long.
    ///
    /// # Safety
    /// As for `forward`.
    #[inline(always)]
    pub unsafe fn trace_receive(&self, args: Args, decode: impl FnOnce(&mut Call)) -> usize {
        // SAFETY: the caller's promise.
        unsafe {
            self.trace_any_outcome(
                args,
                false,
                || false,
                #[inline(always)]
                |call, code| {
                    call.is_truncated = code != SUCCESS;
                    if code == SUCCESS || call.library.abi.is_truncation(code) {
                        decode(call);
                    }
                },
            )
        }
    }

    #[inline(always)]
    unsafe fn trace_any_outcome(
        &self,
        args: Args,
        is_poll: bool,
        found_nothing: impl FnOnce() -> bool,
        decode: impl FnOnce(&mut Call, i32),
    ) -> usize {
        crate::sources::counters::libraries::read_if_due();
        let entered = self.enter(args, || is_poll);
        // SAFETY: the caller's promise.
        let result: usize = unsafe { self.forward(entered, args) };
        let code = error_handlers::true_code(result, entered.begin);
        if is_poll && code == SUCCESS && entered.begin.is_some() && found_nothing() {
            entered.poll_failed(|| {});
        } else {
            self.leave(
                entered,
                args,
                #[inline(always)]
                |call| decode(call, code),
            );
        }
        result
    }
}

impl Entered {
    /// The closure does nothing, and is there for the same reason as that of [`Binding::enter`].
    #[inline(always)]
    pub fn poll_failed(self, _: impl FnOnce()) {
        if self.caller == Caller::NONE {
            return rarely();
        }
        event::with_thread(
            #[inline(always)]
            move |thread| thread.poll_failed(self.caller),
        );
    }
}

/// A call that has returned.
pub struct Call<'a> {
    pub args: Args,
    pub library: &'static Library,
    pub function: &'static Function,
    large: bool,
    pub begin: Ticks,
    pub end: Ticks,
    ranged: bool,
    /// The message was too long. It books no bytes, but it has been taken, or every later match would shift.
    pub is_truncated: bool,
    pub thread: &'a mut Thread,
}

impl Call<'_> {
    #[inline(always)]
    pub fn emit(&mut self, record: &Record) {
        if self.ranged {
            self.thread.record(self.function.name, record);
        } else {
            rarely();
            // A copy that the compiler cannot undo, so that only this path needs the record in memory.
            self.thread.record_unranged(self.function.name, &std::hint::black_box(*record), self.end);
        }
    }

    #[inline(always)]
    pub fn is_threaded(&self) -> bool {
        self.library.threaded.load(Ordering::Relaxed)
    }

    /// The position of the last argument before any request.
    #[inline(always)]
    pub fn last(&self) -> usize {
        self.function.arity - 1 - usize::from(self.function.mode == Mode::Request)
    }

    #[inline(always)]
    pub fn handle(&self, position: usize) -> Handle {
        self.library.abi.handle(self.args.word(position))
    }

    /// The handle that an argument points to.
    ///
    /// # Safety
    /// The MPI has read or written it.
    #[inline(always)]
    pub unsafe fn handle_behind(&self, position: usize) -> Handle {
        // SAFETY: the caller's promise.
        unsafe { self.library.abi.handle_at(self.args.pointer(position), 0) }
    }

    #[inline(always)]
    pub fn count(&self, position: usize) -> u64 {
        if self.large { (self.args.word(position) as i64).max(0) as u64 } else { self.args.int(position).max(0) as u64 }
    }

    /// # Safety
    /// The argument is an array of counts that matters on this rank, and has that element.
    #[inline(always)]
    pub unsafe fn count_at(&self, position: usize, index: usize) -> u64 {
        // SAFETY: the caller's promise.
        let count = unsafe {
            match self.large {
                true => self.args.pointer::<i64>(position).add(index).read_unaligned(),
                false => self.args.pointer::<i32>(position).add(index).read_unaligned().into(),
            }
        };
        count.max(0) as u64
    }

    /// With a count of 0 an MPI may not have looked at the type, so neither do we.
    ///
    /// # Safety
    /// The type is an argument that matters on this rank.
    #[inline(always)]
    pub unsafe fn size_of(&self, count: u64, datatype: Handle) -> u64 {
        // SAFETY: the caller's promise.
        if count == 0 { 0 } else { count.saturating_mul(unsafe { self.library.type_size(datatype, self.begin) }) }
    }

    /// The bytes of a count and the type that follows it.
    ///
    /// # Safety
    /// They matter on this rank.
    #[inline(always)]
    pub unsafe fn bytes(&self, position: usize) -> u64 {
        // SAFETY: the caller's promise.
        unsafe { self.size_of(self.count(position), self.handle(position + 1)) }
    }

    /// # Safety
    /// The argument is a communicator that the MPI has accepted.
    #[inline(always)]
    pub unsafe fn communicator(&mut self, position: usize) -> Option<&'static Communicator> {
        let handle = self.handle(position);
        let known = self.library.communicators.by_handle.get(handle).and_then(|slot| slot.get(self.begin));
        if known.is_some() {
            return known;
        }
        // SAFETY: the caller's promise.
        unsafe { self.copy().meet(handle, Origin::Unseen) }
    }

    /// For a rare path that is not inlined: lending it `self` would keep every call's fields out of registers.
    #[inline(always)]
    pub fn copy(&mut self) -> Call<'_> {
        Call { thread: self.thread, ..*self }
    }

    /// # Safety
    /// The handle is null or a live communicator.
    #[cold]
    pub unsafe fn meet(&mut self, handle: Handle, origin: Origin) -> Option<&'static Communicator> {
        if handle == self.library.abi.null_comm {
            return None;
        }
        if self.ranged {
            super::silence::note_call();
        }
        if process::identity().is_none() {
            // MPI was started out of our sight.
            self.library.started();
        }
        // SAFETY: the caller's promise.
        unsafe { Some(self.adopt(handle, Communicator::describe(self.library, handle)?, origin)) }
    }

    /// # Safety
    /// As for `Library::adopt`.
    pub unsafe fn adopt(
        &mut self,
        handle: Handle,
        communicator: Communicator,
        origin: Origin,
    ) -> &'static Communicator {
        // SAFETY: the caller's promise.
        let communicator = unsafe { self.library.adopt(handle, communicator, origin) };
        self.thread.sinks.communicator(&communicator.info);
        communicator
    }

    /// Records an operation that is booked at its start, whichever form of the call this is.
    ///
    /// # Safety
    /// The call has succeeded.
    #[inline(always)]
    pub unsafe fn book(&mut self, record: Record) {
        match self.function.mode {
            Mode::Blocking => self.emit(&record),
            // SAFETY: the caller's promise.
            _ => unsafe { self.post(record, Outcome::Booked, None) },
        }
    }

    /// Remembers the operation behind the call's new request. A wildcard receive gives its communicator.
    ///
    /// # Safety
    /// The call has succeeded, and its last argument is a request.
    #[inline(always)]
    pub unsafe fn post(&mut self, mut record: Record, outcome: Outcome, wildcard: Option<&Communicator>) {
        // SAFETY: the caller's promise.
        let request = unsafe { self.handle_behind(self.function.arity - 1) };
        let persistent = self.function.mode == Mode::Persistent;
        if self.library.is_finished_request(request) {
            return self.emit(&record);
        }
        if persistent {
            let peer = if matches!(record.operation, Operation::Send | Operation::Post) {
                record.peer
            } else {
                Record::UNKNOWN
            };
            self.emit(&Record { peer, tag: record.tag, ..Record::new(Operation::Sync, record.comm) });
        } else {
            self.start(&mut record, outcome);
        }
        let end = self.end;
        self.library.requests.by_request.post(
            self.is_threaded(),
            request,
            #[inline(always)]
            move || {
                let communicator = wildcard.map(share);
                Pending { record, outcome, communicator, posted: end, persistent, cancel_requested: false }
            },
        );
    }

    #[inline(always)]
    pub fn start(&mut self, record: &mut Record, outcome: Outcome) {
        record.request = self.thread.new_id();
        match outcome {
            Outcome::Booked | Outcome::Message => self.emit(record),
            Outcome::Declared => self.emit(&Record { received: 0, ..*record }),
            Outcome::Read => crate::sources::files::mpi_io::read_started(self.handle(0), record.request),
        }
    }
}
