//! `math.random` on POSIX's `drand48` recurrence, so a seeded script draws what it draws on Redis.

use std::cell::Cell;
use std::hash::{BuildHasher, RandomState};

use crate::lua::{Fault, GLOBALS, Lua, Outcome};

pub struct Generator {
    shared: Cell<u64>,
    /// Takes over once the running script has chosen a seed, which must not reach the next one.
    seeded: Cell<Option<u64>>,
}

impl Default for Generator {
    fn default() -> Self {
        Self { shared: Cell::new(RandomState::new().hash_one(())), seeded: Cell::new(None) }
    }
}

impl Generator {
    pub fn forget_seed(&self) {
        self.seeded.set(None);
    }

    /// A number from 0 up to, but without, 1.
    fn fraction(&self) -> f64 {
        const RANGE: u64 = i32::MAX as u64;
        let state = self.seeded.get().unwrap_or(self.shared.get());
        let state = state.wrapping_mul(0x5_deec_e66d).wrapping_add(0xb) & ((1 << 48) - 1);
        match self.seeded.get() {
            Some(_) => self.seeded.set(Some(state)),
            None => self.shared.set(state),
        }
        ((state >> 17) % RANGE) as f64 / RANGE as f64
    }
}

pub fn install(lua: Lua<'_>) {
    lua.push_field(GLOBALS, "math");
    lua.define("random", random);
    lua.define("randomseed", randomseed);
    lua.pop(1);
}

fn random(lua: Lua<'_>) -> Outcome {
    let fraction = lua.session().random.fraction();
    let bound = |position| lua.integer_argument(position).map(|bound| f64::from(bound as i32));
    let (low, high) = match lua.top() {
        0 => {
            lua.push_number(fraction);
            return Ok(1);
        }
        1 => (1.0, bound(1)?),
        2 => (bound(1)?, bound(2)?),
        _ => return Err(Fault::message("wrong number of arguments")),
    };
    if low > high {
        return Err(Fault::argument(lua.top(), "interval is empty"));
    }
    lua.push_number((fraction * (high - low + 1.0)).floor() + low);
    Ok(1)
}

fn randomseed(lua: Lua<'_>) -> Outcome {
    let seed = lua.integer_argument(1)? as u32;
    lua.session().random.seeded.set(Some(u64::from(seed) << 16 | 0x330e));
    Ok(0)
}
