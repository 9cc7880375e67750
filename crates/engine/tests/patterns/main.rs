//! Rate limits, locks and caching, as transcripts and against models.

mod caching;
mod limits;
mod locks;
