//! What must hold when several threads use the engine at once.

mod histories;
mod schedules;
