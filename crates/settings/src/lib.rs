//! The `MPINVTX_` variables.
