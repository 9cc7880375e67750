//! Tests that need a real Redis or Valkey. `scripts/test-peers` installs those and runs these.

mod differential;
