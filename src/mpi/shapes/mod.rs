//! The shapes that api.txt names: how to read each kind of call.
//!
//! Every handler and decoder here is `unsafe` for one reason: its arguments must be those of a function that has
//! its shape. A decoder also needs the call to have succeeded. Positions follow the standard's C prototypes.

mod collective;
mod completion;
mod file;
mod handles;
mod lifecycle;
mod message;
mod one_sided;
mod request;
mod room;

use super::abi::Status;
use super::api::{Function, Mode};
use super::call::{Binding, Call};
use crate::loader::detour::{self, Args, Around};

/// Records what a successful call did. None where there is nothing to record.
pub type Decode = unsafe fn(&mut Call) -> Option<()>;

#[derive(Clone, Copy)]
pub enum Shape {
    /// Only the name and the times.
    Plain,
    /// The same, for a function that returns a `double`.
    Seconds,
    Decoded(Decode),
    /// The decoder reads the status in the last argument.
    WithStatus(Decode),
    Handler(Around<Binding, usize>),
    /// It is variadic.
    Pcontrol,
}

/// A handler with its decoder inlined, for the calls that programs make most.
macro_rules! hot {
    ($decode:path) => {{
        unsafe extern "C-unwind" fn handler(binding: &'static Binding, args: Args) -> usize {
            // SAFETY: the function has this shape, and `trace` decodes only what has succeeded.
            unsafe {
                binding.trace(
                    args,
                    #[inline(always)]
                    |call| _ = $decode(call),
                )
            }
        }
        Shape::Handler(handler)
    }};
}

pub fn of(function: &Function, abi_is_known: bool) -> Shape {
    use Shape::{Decoded, Handler};
    use collective::{ALL, NEIGHBOURS, SAME, TYPED, VARIED, all_gather, all_to_all, gather, scatter};
    use completion::{ANY, EVERY, LOOK, ONE, SOME, TEST, WAIT, complete};
    let receiving = if function.mode == Mode::Blocking { Shape::WithStatus } else { Decoded };
    match function.shape {
        "" => Shape::Plain,
        "seconds" => Shape::Seconds,
        "pcontrol" => Shape::Pcontrol,
        "init" => Handler(lifecycle::init),
        "session_init" => Handler(lifecycle::session_init),
        "finalize" => Handler(lifecycle::finalize),
        "session_finalize" => Handler(lifecycle::session_finalize),
        "abort" => Handler(lifecycle::abort),
        _ if !abi_is_known => Shape::Plain,

        "send" => hot!(message::send),
        "receive" if function.mode == Mode::Request => hot!(message::receive),
        "receive" => receiving(message::receive),
        "exchange" => receiving(message::exchange),
        "exchange_in_place" => receiving(message::exchange_in_place),
        "probe" => receiving(message::probe),
        "try_probe" => Handler(message::try_probe),
        "match" => receiving(message::matched),
        "try_match" => Handler(message::try_match),
        "receive_matched" => Handler(message::receive_matched),
        "send_partitioned" => Decoded(message::partitioned::<true>),
        "receive_partitioned" => Decoded(message::partitioned::<false>),

        "start" => Handler(request::start::<false>),
        "start_all" => Handler(request::start::<true>),
        "cancel" => Handler(request::cancel),
        "free_request" => Handler(request::free_request),
        "poll" => Handler(completion::poll),
        "wait" => Handler(complete::<ONE, WAIT>),
        "waitall" => Handler(complete::<EVERY, WAIT>),
        "waitany" => Handler(complete::<ANY, WAIT>),
        "waitsome" => Handler(complete::<SOME, WAIT>),
        "test" => Handler(complete::<ONE, TEST>),
        "testall" => Handler(complete::<EVERY, TEST>),
        "testany" => Handler(complete::<ANY, TEST>),
        "testsome" => Handler(complete::<SOME, TEST>),
        "look" => Handler(complete::<ONE, LOOK>),
        "look_all" => Handler(complete::<EVERY, LOOK>),
        "look_any" => Handler(complete::<ANY, LOOK>),
        "look_some" => Handler(complete::<SOME, LOOK>),

        "barrier" => Decoded(collective::barrier),
        "bcast" => Decoded(collective::broadcast),
        "reduce" => Decoded(collective::reduce),
        "allreduce" => hot!(collective::all_reduce),
        "exscan" => Decoded(collective::exclusive_scan),
        "reduce_scatter" => Decoded(collective::reduce_scatter::<VARIED>),
        "reduce_scatter_block" => Decoded(collective::reduce_scatter::<SAME>),
        "gather" => Decoded(gather::<SAME>),
        "gatherv" => Decoded(gather::<VARIED>),
        "scatter" => Decoded(scatter::<SAME>),
        "scatterv" => Decoded(scatter::<VARIED>),
        "allgather" => Decoded(all_gather::<SAME, ALL>),
        "allgatherv" => Decoded(all_gather::<VARIED, ALL>),
        "alltoall" => Decoded(all_to_all::<SAME, ALL>),
        "alltoallv" => Decoded(all_to_all::<VARIED, ALL>),
        "alltoallw" => Decoded(all_to_all::<TYPED, ALL>),
        "neighbor_allgather" => Decoded(all_gather::<SAME, NEIGHBOURS>),
        "neighbor_allgatherv" => Decoded(all_gather::<VARIED, NEIGHBOURS>),
        "neighbor_alltoall" => Decoded(all_to_all::<SAME, NEIGHBOURS>),
        "neighbor_alltoallv" => Decoded(all_to_all::<VARIED, NEIGHBOURS>),
        "neighbor_alltoallw" => Decoded(all_to_all::<TYPED, NEIGHBOURS>),

        "put" => Decoded(one_sided::put),
        "get" => Decoded(one_sided::get),
        "get_accumulate" => Decoded(one_sided::get_accumulate),
        "fetch_and_op" => Decoded(one_sided::fetch_and_op),
        "compare_and_swap" => Decoded(one_sided::compare_and_swap),
        "sync" => Decoded(one_sided::sync),
        "sync_target" => Decoded(one_sided::sync_target),

        "open_file" => Decoded(file::open),
        "write" => Decoded(file::write),
        "read" => receiving(file::read),
        "read_end" => receiving(file::read_end),

        "dup" => Decoded(handles::duplicate),
        "new_child" => Decoded(handles::new_child),
        "new_comm" => Decoded(handles::new_communicator),
        "new_tagged_comm" => Decoded(handles::new_tagged_communicator),
        "free_comm" => Handler(handles::free_communicator),
        "new_window" => Decoded(handles::new_window),
        "free_window" => Handler(handles::free_window),
        "new_error_handler" => Handler(handles::new_error_handler),
        "new_type" => Decoded(handles::new_type),
        "free_type" => Handler(handles::free_type),
        unknown => unreachable!("api.txt names the shape {unknown}"),
    }
}

/// Whether the call makes or frees a communicator, window, datatype or error handler.
pub fn changes_handles(function: &Function) -> bool {
    function.shape == "dup"
        || function.shape.starts_with("new_")
        || matches!(function.shape, "free_comm" | "free_window" | "free_type")
}

impl Shape {
    /// Whether we must see the call even if it is no range.
    pub fn is_needed(self) -> bool {
        !matches!(self, Self::Plain | Self::Seconds)
    }

    /// The address for a slot.
    pub fn install(self, binding: impl FnOnce(Decode) -> Binding) -> Option<usize> {
        let nothing: Decode = |_| None;
        match self {
            Self::Plain => detour::around(plain::<usize>, binding(nothing)),
            Self::Seconds => detour::around(plain::<f64>, binding(nothing)),
            Self::Decoded(decode) => detour::around(decoded, binding(decode)),
            Self::WithStatus(decode) => detour::around(decoded_with_status, binding(decode)),
            Self::Handler(handler) => detour::around(handler, binding(nothing)),
            Self::Pcontrol => detour::before(lifecycle::pcontrol, binding(nothing)),
        }
    }
}

#[inline(never)]
unsafe extern "C-unwind" fn plain<R>(binding: &'static Binding, args: Args) -> R {
    let entered = binding.enter(args, || false);
    // SAFETY: the shape says what the function returns.
    let result = unsafe { binding.forward(entered, args) };
    binding.leave(entered, args, |_| {});
    result
}

unsafe extern "C-unwind" fn decoded(binding: &'static Binding, args: Args) -> usize {
    // SAFETY: the decoder is that of the function's shape.
    unsafe { binding.trace(args, |call| _ = (binding.decode)(call)) }
}

unsafe extern "C-unwind" fn decoded_with_status(binding: &'static Binding, args: Args) -> usize {
    let mut room = StatusRoom::default();
    // SAFETY: the last argument is a status, and the room outlives the call.
    unsafe {
        room.stand_in(binding, args);
        binding.trace_receive(args, |call| _ = (binding.decode)(call))
    }
}

/// Like `decoded`, for the rare calls that have something to do beforehand.
#[inline(never)]
unsafe fn traced(binding: &Binding, args: Args, decode: &mut dyn FnMut(&mut Call) -> Option<()>) -> usize {
    // SAFETY: the caller is a handler.
    unsafe { binding.trace(args, |call| _ = decode(call)) }
}

/// The handle that an argument points to, before a call that clears it. The MPI reports a null pointer.
unsafe fn handle_to_free(binding: &Binding, args: Args, position: usize) -> Option<super::abi::Handle> {
    let (library, pointer) = (binding.library?, args.pointer::<u8>(position));
    // SAFETY: the MPI is about to read it too.
    (!pointer.is_null()).then(|| unsafe { library.abi.handle_at(pointer, 0) })
}

/// Room for a status of any MPI.
#[derive(Default)]
struct StatusRoom([u64; 4]);

impl StatusRoom {
    /// Takes the place of `MPI_STATUS_IGNORE` in the last argument: only a status tells what has arrived.
    #[inline(always)]
    unsafe fn stand_in(&mut self, binding: &Binding, args: Args) {
        let position = binding.function.arity - 1;
        if binding.library.is_some_and(|library| args.word(position) == library.abi.status_ignore) {
            // SAFETY: the call has that argument.
            unsafe { args.replace(position, self.0.as_mut_ptr() as usize) };
        }
    }
}

/// The status in the last argument. An MPI that checks nothing may have let a null pointer pass.
#[inline(always)]
fn last_status(call: &Call) -> Option<Status> {
    Some(Status(call.args.pointer(call.function.arity - 1))).filter(|status| !status.0.is_null())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_shape_in_the_table_exists_and_fits_its_function() {
        for function in crate::mpi::api::functions() {
            assert_eq!(of(&function, true).is_needed(), !matches!(function.shape, "" | "seconds"));
            assert!(function.position < function.arity.max(1) && function.arity + 3 <= Args::MOST);
        }
    }
}
