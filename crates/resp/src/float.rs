//! Floating-point numbers as Redis reads and prints them.
//!
//! Scores are doubles. `INCRBYFLOAT` and its relatives use the 80-bit `long double` of x86,
//! emulated here so that every platform gives the same answer.

mod format;
mod grisu;
mod long_double;
mod parse;

pub use format::DoubleBuffer;
pub use long_double::LongDouble;
pub use parse::{parse_double, parse_double_lenient};
