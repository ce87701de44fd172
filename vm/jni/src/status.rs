//! What the functions of the invocation API return.

pub const OK: i32 = 0;
pub const FAILED: i32 = -1;
pub const DETACHED: i32 = -2;
pub const BAD_VERSION: i32 = -3;
pub const EXISTS: i32 = -5;
