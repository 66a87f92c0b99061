//! MPI-IO. A write is booked at its start; a read at its end, as it may meet the end of the file.

use std::ffi::CStr;

use super::{collective, last_status};
use crate::event::{Operation, Record};
use crate::mpi::api::Mode;
use crate::mpi::call::Call;
use crate::mpi::requests::Outcome;
use crate::sources::files::{Direction, mpi_io};

const FILE: Record = Record::new(Operation::File, Record::NO_COMM);

pub unsafe fn open(call: &mut Call) -> Option<()> {
    // SAFETY: the MPI has read the name, and written the handle.
    unsafe {
        mpi_io::opened(call.handle_behind(4), CStr::from_ptr(call.args.pointer(1)));
        collective::barrier(call)
    }
}

pub unsafe fn write(call: &mut Call) -> Option<()> {
    // SAFETY: the shape's position is that of the count.
    unsafe { call.book(Record { sent: moved(call, Direction::Write, call.bytes(call.function.position)), ..FILE }) };
    Some(())
}

pub unsafe fn read(call: &mut Call) -> Option<()> {
    // SAFETY: as for `write`; the last argument is the status or the request, as the mode says.
    unsafe {
        let asked = call.bytes(call.function.position);
        match call.function.mode {
            Mode::Blocking => {
                let bytes = call.library.status_size(last_status(call)?).min(asked);
                call.emit(&Record { received: moved(call, Direction::Read, bytes), ..FILE })
            }
            _ => call.post(Record { received: asked, ..FILE }, Outcome::Read, None),
        }
    }
    Some(())
}

pub unsafe fn read_end(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    let bytes = unsafe { call.library.status_size(last_status(call)?) };
    call.emit(&Record { received: moved(call, Direction::Read, bytes), ..FILE });
    Some(())
}

/// Counts the bytes under the file's name, and gives them back.
fn moved(call: &Call, direction: Direction, bytes: u64) -> u64 {
    let is_split = ["_begin", "_end"].iter().any(|half| call.function.short_name.ends_with(half));
    let is_whole = call.function.mode == Mode::Blocking && !is_split;
    mpi_io::moved(call.handle(0), direction, bytes, is_whole.then(|| call.end.saturating_sub(call.begin)));
    bytes
}
