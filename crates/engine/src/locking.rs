//! Lock stripes, and the one rule that keeps them free of deadlock:
//!
//! > Only the holder of the *roaming* lock may wait for a stripe while it holds another,
//! > and nobody waits for the roaming lock while holding a stripe.
//!
//! Taking stripes in a fixed order would be simpler, but a script finds its keys as it goes.
//!
//! A thread that holds nothing gives up after a short wait, as the holder may be a script
//! that only another of this thread's clients can kill. The roaming thread need not: the
//! others finish what they hold without waiting for anything.

use std::ops::DerefMut;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use spin::mutex::{SpinMutex, SpinMutexGuard};

pub const STRIPES: usize = 256;
const PATIENCE: Duration = Duration::from_millis(2);
const NAP: Duration = Duration::from_micros(50);
/// Tries at taking several stripes before falling back on the roaming lock.
const ATTEMPTS: usize = 3;

/// A mutex. Tests explore schedules by supplying their own.
pub trait Latch {
    type Value;
    type Guard<'a>: DerefMut<Target = Self::Value>
    where
        Self: 'a;
    /// The kind of mutex that the roaming lock is.
    type Roaming: Latch<Value = ()>;

    fn new(value: Self::Value) -> Self;
    fn try_lock(&self) -> Option<Self::Guard<'_>>;
    /// Waits, but may give up.
    fn lock_briefly(&self) -> Option<Self::Guard<'_>>;
    fn lock(&self) -> Self::Guard<'_>;
}

/// Stripes are held for tens of nanoseconds and taken three times for a command, so their
/// mutex keeps no queue: letting go is then a plain store rather than a second atomic exchange.
impl<T> Latch for SpinMutex<T> {
    type Value = T;
    type Guard<'a>
        = SpinMutexGuard<'a, T>
    where
        T: 'a;
    type Roaming = parking_lot::Mutex<()>;

    fn new(value: T) -> Self {
        Self::new(value)
    }

    #[inline]
    fn try_lock(&self) -> Option<Self::Guard<'_>> {
        self.try_lock()
    }

    #[inline]
    fn lock_briefly(&self) -> Option<Self::Guard<'_>> {
        self.try_lock().or_else(|| back_off(self))
    }

    #[inline]
    fn lock(&self) -> Self::Guard<'_> {
        loop {
            if let Some(guard) = self.lock_briefly() {
                return guard;
            }
        }
    }
}

/// How many threads have given up their processor to wait for a stripe.
static YIELDED: AtomicUsize = AtomicUsize::new(0);

/// Spins for as long as a short command takes, and then leaves the processor to the holder.
#[cold]
fn back_off<T>(mutex: &SpinMutex<T>) -> Option<SpinMutexGuard<'_, T>> {
    let started = Instant::now();
    loop {
        if let Some(guard) = spin(|| (!mutex.is_locked()).then(|| mutex.try_lock()).flatten()) {
            return Some(guard);
        }
        let waited = Some(started.elapsed()).filter(|&waited| waited < PATIENCE)?;
        YIELDED.fetch_add(1, Ordering::Relaxed);
        if waited < NAP {
            thread::yield_now()
        } else {
            thread::sleep(NAP)
        }
        YIELDED.fetch_sub(1, Ordering::Relaxed);
    }
}

/// For a background thread that holds one stripe after another, to call between them. A waiter
/// that left it the processor would otherwise get that back only after a whole time slice.
pub(crate) fn give_way() {
    if YIELDED.load(Ordering::Relaxed) > 0 {
        thread::sleep(NAP);
    }
}

fn spin<G>(attempt: impl Fn() -> Option<G>) -> Option<G> {
    (0..100).find_map(|_| {
        std::hint::spin_loop();
        attempt()
    })
}

/// The roaming lock may be held for long, so those who wait for it queue and sleep.
impl Latch for parking_lot::Mutex<()> {
    type Value = ();
    type Guard<'a> = parking_lot::MutexGuard<'a, ()>;
    type Roaming = Self;

    fn new((): ()) -> Self {
        Self::new(())
    }

    #[inline]
    fn try_lock(&self) -> Option<Self::Guard<'_>> {
        self.try_lock()
    }

    #[inline]
    fn lock_briefly(&self) -> Option<Self::Guard<'_>> {
        self.try_lock().or_else(|| spin(|| self.try_lock())).or_else(|| self.try_lock_for(PATIENCE))
    }

    fn lock(&self) -> Self::Guard<'_> {
        self.lock()
    }
}

#[repr(align(128))]
struct Padded<L>(L);

pub struct Stripes<L: Latch> {
    stripes: Box<[Padded<L>; STRIPES]>,
    roaming: Padded<L::Roaming>,
}

impl<L: Latch> Stripes<L> {
    pub fn new(mut make: impl FnMut() -> L::Value) -> Self {
        let stripes = Box::new(std::array::from_fn(|_| Padded(L::new(make()))));
        Self { stripes, roaming: Padded(Latch::new(())) }
    }

    #[inline]
    pub fn address(&self, stripe: u8) -> *const L {
        &self.stripes[usize::from(stripe)].0
    }

    /// The stripe, if it is free. This never waits, so anyone may call it at any time.
    #[inline]
    pub fn try_lock(&self, stripe: u8) -> Option<L::Guard<'_>> {
        self.stripes[usize::from(stripe)].0.try_lock()
    }
}

/// The stripes could not be had for now. Nothing is held.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stalled;

/// The locks that one thread holds.
pub struct Held<'e, L: Latch + 'e> {
    stripes: &'e Stripes<L>,
    guards: Box<[Option<L::Guard<'e>>; STRIPES]>,
    taken: Vec<u8>,
    roaming: Option<<L::Roaming as Latch>::Guard<'e>>,
}

impl<'e, L: Latch> Held<'e, L> {
    pub fn new(stripes: &'e Stripes<L>) -> Self {
        let guards = Box::new(std::array::from_fn(|_| None));
        Self { stripes, guards, taken: Vec::new(), roaming: None }
    }

    #[inline]
    fn keep(&mut self, stripe: u8, guard: L::Guard<'e>) {
        self.guards[usize::from(stripe)] = Some(guard);
        self.taken.push(stripe);
    }

    /// Takes all of `wanted`, which may repeat. The caller holds nothing yet.
    #[inline(always)]
    pub fn acquire(&mut self, wanted: &[u8]) -> Result<(), Stalled> {
        debug_assert!(self.taken.is_empty() && self.roaming.is_none());
        match *wanted {
            [] => Ok(()),
            [only] => self.wait_for(only),
            [first, ..] => self.acquire_several(first, wanted),
        }
    }

    #[inline(always)]
    fn wait_for(&mut self, stripe: u8) -> Result<(), Stalled> {
        let guard = self.stripes.stripes[usize::from(stripe)].0.lock_briefly().ok_or(Stalled)?;
        self.keep(stripe, guard);
        Ok(())
    }

    fn acquire_several(&mut self, mut first: u8, wanted: &[u8]) -> Result<(), Stalled> {
        for _ in 0..ATTEMPTS {
            self.wait_for(first)?;
            let Some(&busy) = wanted.iter().find(|&&stripe| !self.try_add(stripe)) else {
                return Ok(());
            };
            self.release(|_| {});
            first = busy;
        }
        self.roam()?;
        wanted.iter().for_each(|&stripe| _ = self.get_mut(stripe));
        Ok(())
    }

    /// Holds `stripe` too, if that needs no waiting.
    #[inline]
    pub fn try_add(&mut self, stripe: u8) -> bool {
        self.holds(stripe)
            || self.stripes.try_lock(stripe).map(|guard| self.keep(stripe, guard)).is_some()
    }

    /// Takes the roaming lock, after which any stripe can be had. The caller holds nothing yet.
    #[inline]
    pub fn roam(&mut self) -> Result<(), Stalled> {
        debug_assert!(self.taken.is_empty() && self.roaming.is_none());
        self.roaming = Some(self.stripes.roaming.0.lock_briefly().ok_or(Stalled)?);
        Ok(())
    }

    #[inline]
    pub fn is_roaming(&self) -> bool {
        self.roaming.is_some()
    }

    #[inline]
    pub fn holds(&self, stripe: u8) -> bool {
        self.guards[usize::from(stripe)].is_some()
    }

    /// A stripe that is held.
    #[inline]
    pub fn get(&self, stripe: u8) -> &L::Value {
        self.guards[usize::from(stripe)].as_ref().expect("the stripe is held")
    }

    /// A stripe that is held, or any stripe while roaming.
    #[inline(always)]
    pub fn get_mut(&mut self, stripe: u8) -> &mut L::Value {
        if !self.holds(stripe) {
            self.add_roaming(stripe);
        }
        self.guards[usize::from(stripe)].as_mut().expect("the stripe is held")
    }

    #[inline(never)]
    fn add_roaming(&mut self, stripe: u8) {
        assert!(self.is_roaming(), "a command touches only the keys that it declares");
        let guard = self.stripes.stripes[usize::from(stripe)].0.lock();
        self.keep(stripe, guard);
    }

    #[inline]
    pub fn for_each(&mut self, mut visit: impl FnMut(&mut L::Value)) {
        for &stripe in &self.taken {
            self.guards[usize::from(stripe)].as_deref_mut().map(&mut visit);
        }
    }

    /// Lets go of everything, showing each stripe to `last_look` first.
    #[inline(always)]
    pub fn release(&mut self, mut last_look: impl FnMut(&L::Value)) {
        while let Some(stripe) = self.taken.pop() {
            self.guards[usize::from(stripe)].take().as_deref().map(&mut last_look);
        }
        self.roaming = None;
    }
}
