//! Reads all of an engine's data as the tests of whole servers do, and changes none of it.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::Arc;
use std::time::Duration;

use mooli_engine::{Engine, Executor, Origin, Session};
use mooli_resp::Reply;
use mooli_testkit::{Client, Dump, Socket};

/// Keys and fields whose deadlines have passed are included until they are removed.
pub fn dump(engine: &Arc<Engine>) -> Dump {
    let session = Session::internal(engine, Origin::Replay);
    let direct = Direct { engine: engine.clone(), session, replies: VecDeque::new() };
    mooli_testkit::dump(&mut Client::over(direct).expect("there is no timeout to set"))
}

/// Runs whole commands as they are written.
struct Direct {
    engine: Arc<Engine>,
    session: Session,
    replies: VecDeque<u8>,
}

impl Write for Direct {
    fn write(&mut self, commands: &[u8]) -> io::Result<usize> {
        // An error ends a replayed stream, but here it is only an answer.
        self.session.closing = false;
        let mut reply = Reply::default();
        let progress =
            Executor::new(&self.engine).run(&mut self.session, commands, &mut reply, &mut ());
        self.replies.extend(reply.bytes);
        Ok(progress.consumed)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl Read for Direct {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.replies.read(buffer)
    }
}

impl Socket for Direct {
    fn set_timeout(&self, _: Duration) -> io::Result<()> {
        Ok(())
    }
}
