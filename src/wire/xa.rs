//! As much of XA as an observer needs: which transaction a packet names, and whether the broker agreed.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{DecodeError, Reader};

/// The code with which a broker says that it had nothing to prepare.
const XA_RDONLY: i32 = 3;

/// Reads the xid that starts an XA request, and gives a number that stands for it.
pub fn read_xid(reader: &mut Reader<'_>) -> Result<u32, DecodeError> {
    let mut hasher = DefaultHasher::new();
    reader.i32("format_id")?.hash(&mut hasher);
    reader.sized_bytes("branch_qualifier")?.hash(&mut hasher);
    reader.sized_bytes("global_transaction_id")?.hash(&mut hasher);
    Ok(hasher.finish() as u32)
}

/// Reads the `SESS_XA_RESP` that answers a prepare, and says whether the transaction now waits for a decision.
pub fn read_is_prepared(reader: &mut Reader<'_>) -> Result<bool, DecodeError> {
    Ok(!reader.bool("error")? && reader.i32("response_code")? != XA_RDONLY)
}
