//! MPI-IO. A write is booked at its start; a read at its end, as it may meet the end of the file.

use super::last_status;
use crate::event::{Operation, Record};
use crate::mpi::api::Mode;
use crate::mpi::call::Call;
use crate::mpi::requests::Outcome;

const FILE: Record = Record::new(Operation::File, Record::NO_COMM);

pub unsafe fn write(call: &mut Call) -> Option<()> {
    // SAFETY: the shape's position is that of the count.
    unsafe { call.book(Record { sent: call.bytes(call.function.position), ..FILE }) };
    Some(())
}

pub unsafe fn read(call: &mut Call) -> Option<()> {
    // SAFETY: as for `write`; the last argument is the status or the request, as the mode says.
    unsafe {
        let asked = call.bytes(call.function.position);
        match call.function.mode {
            Mode::Blocking => {
                call.emit(&Record { received: call.library.status_size(last_status(call)?).min(asked), ..FILE })
            }
            _ => call.post(Record { received: asked, ..FILE }, Outcome::Read, None),
        }
    }
    Some(())
}

pub unsafe fn read_end(call: &mut Call) -> Option<()> {
    // SAFETY: the shape.
    call.emit(&Record { received: unsafe { call.library.status_size(last_status(call)?) }, ..FILE });
    Some(())
}
