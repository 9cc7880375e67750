//! What other threads have to say to a client: messages, the reply that it was blocked
//! for, or that it must close.
//!
//! Its own thread empties the mailbox only between commands. So a message never lands
//! inside a reply, and an invalidation never overtakes the read that it is about.

use std::ops::RangeInclusive;
use std::sync::atomic::{AtomicBool, Ordering};
use std::task::Waker;

use mooli_resp::Reply;
use spin::mutex::SpinMutex;

use crate::effects::Position;
use crate::locking::Latch;

/// The first message takes room for a burst like the last one, within these bounds.
const BURST_BYTES: RangeInclusive<usize> = 1 << 10..=128 << 10;

pub(super) struct Mail {
    pub frames: Reply,
    /// The position that the frames must wait for at the commit gate.
    pub needs: Position,
    /// The frames include the reply that the client was blocked for.
    pub resumes: bool,
    /// The connection ends once the frames have been sent.
    pub is_last: bool,
    pub closes: bool,
    last_burst_bytes: usize,
}

impl Mail {
    fn empty(closes: bool, last_burst_bytes: usize) -> Self {
        let frames = Reply::borrowing();
        Self { frames, needs: 0, resumes: false, is_last: false, closes, last_burst_bytes }
    }
}

pub struct Mailbox {
    mail: SpinMutex<Mail>,
    has_mail: AtomicBool,
    waker: Waker,
}

impl Mailbox {
    pub(super) fn new(waker: Waker) -> Self {
        Self { mail: Mail::empty(false, 0).into(), has_mail: AtomicBool::new(false), waker }
    }

    #[inline]
    pub(super) fn post(&self, needs: Position, write: impl FnOnce(&mut Mail)) {
        let mut mail = Latch::lock(&self.mail);
        write(&mut mail);
        mail.needs = mail.needs.max(needs);
        let first = !self.has_mail.load(Ordering::Relaxed);
        self.has_mail.store(true, Ordering::Release);
        drop(mail);
        if first {
            self.waker.wake_by_ref();
        }
    }

    /// Sends `frame`, to leave once the stream is safe up to `needs`. If more than
    /// `limit_bytes` would then be waiting here, the client is closed instead and this
    /// returns false, once.
    #[inline]
    pub fn send(&self, frame: &Reply, needs: Position, limit_bytes: usize) -> bool {
        let mut fits = true;
        self.post(needs, |mail| {
            if mail.closes || mail.frames.size() + frame.size() > limit_bytes {
                (fits, mail.frames, mail.closes) = (mail.closes, Reply::borrowing(), true);
                return;
            }
            if mail.frames.bytes.is_empty() {
                let burst = mail.last_burst_bytes.clamp(*BURST_BYTES.start(), *BURST_BYTES.end());
                mail.frames.bytes.reserve(frame.bytes.len().max(burst));
            }
            mail.frames.append(frame);
        });
        fits
    }

    /// Sends encoded bytes, and closes the connection after them.
    pub fn send_last(&self, bytes: &[u8], needs: Position) {
        self.post(needs, |mail| {
            mail.frames.raw(bytes);
            mail.is_last = true;
        });
    }

    /// Makes the client's thread close its connection, dropping any unsent replies.
    pub fn kill(&self) {
        self.post(0, |mail| mail.closes = true);
    }

    pub fn is_killed(&self) -> bool {
        Latch::lock(&self.mail).closes
    }

    #[inline]
    pub(super) fn has_mail(&self) -> bool {
        self.has_mail.load(Ordering::Acquire)
    }

    pub(super) fn take(&self) -> Mail {
        let mut mail = Latch::lock(&self.mail);
        self.has_mail.store(false, Ordering::Relaxed);
        let next = Mail::empty(mail.closes, mail.frames.bytes.len());
        std::mem::replace(&mut *mail, next)
    }
}
