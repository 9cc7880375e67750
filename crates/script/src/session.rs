//! What native functions share during a run: buffers that save allocations, and all the state that
//! a script can change, which [`Session::reset`] keeps from the next script.

use std::cell::{Cell, RefCell};

use mooli_resp::{Protocol, Reply};

use crate::debugger::Debugger;
use crate::library::Function;
use crate::lua::{Frame, Lua};
use crate::stdlib::cjson;
use crate::stdlib::random::Generator;

/// A buffer that has grown past this is not kept.
const KEPT_BUFFER_BYTES: usize = 64 << 10;

#[derive(Default)]
pub struct Session {
    /// Receives the replies of `redis.call`, in the protocol that `redis.setresp` chose.
    pub reply: RefCell<Reply>,
    /// Room for the text that a native function builds. It holds leftovers.
    pub text: RefCell<Vec<u8>>,
    pub json: Cell<cjson::Settings>,
    pub random: Generator,
    /// The functions registered so far, while a library loads.
    pub registered: RefCell<Option<Vec<Function>>>,
    /// Where the script was when it failed.
    pub failure_site: Cell<Option<Frame>>,
    pub debugger: Option<Debugger>,
}

impl Session {
    #[inline]
    pub fn reset(&self) {
        let mut reply = self.reply.borrow_mut();
        reply.protocol = Protocol::Resp2;
        for buffer in [&mut reply.bytes, &mut self.text.borrow_mut()] {
            if buffer.capacity() > KEPT_BUFFER_BYTES {
                *buffer = Vec::new();
            }
        }
        self.json.take();
        self.random.forget_seed();
        self.failure_site.set(None);
    }

    pub fn note_failure_site(&self, lua: Lua<'_>) {
        // Every tail call ever made counts as a frame, so the search needs an end.
        self.failure_site.set(lua.frames().take(256).find(|frame| frame.line >= 0));
    }

    pub fn reached_line(&self, lua: Lua<'_>, line: i32) {
        if let Some(debugger) = &self.debugger {
            debugger.reached_line(lua, line);
        }
    }
}
