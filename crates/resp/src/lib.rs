//! The Redis wire protocol and its number formats.

pub mod float;
