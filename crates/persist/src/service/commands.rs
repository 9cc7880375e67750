//! SAVE, BGSAVE, BGREWRITEAOF and LASTSAVE.

use mooli_engine::{Args, Arity, Command, Context, Error, Flags, Refusal, Result};

use super::Persistence;

pub(super) const SAVING: &[Command] = &[
    Command::new("save", save)
        .summary("Writes a snapshot, and replies once it is on disk. Other clients do not wait.")
        .arity(Arity::Exactly(1))
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::NO_ASYNC_LOADING, Flags::NO_MULTI]),
    Command::new("bgsave", bgsave)
        .summary("Starts writing a snapshot of this instant.")
        .syntax("[SCHEDULE]")
        .arity(Arity::AtLeast(1))
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::NO_ASYNC_LOADING]),
    Command::new("bgrewriteaof", bgrewriteaof)
        .summary("Starts compacting the log, which writes a snapshot.")
        .arity(Arity::Exactly(1))
        .flags(&[Flags::ADMIN, Flags::NOSCRIPT, Flags::NO_ASYNC_LOADING]),
    Command::new("lastsave", lastsave)
        .summary("Returns the Unix time at which the last snapshot was completed.")
        .arity(Arity::Exactly(1))
        .flags(&[Flags::LOADING, Flags::STALE, Flags::FAST, Flags::DANGEROUS]),
];

#[derive(Debug, thiserror::Error)]
enum SaveError {
    #[error("ERR Background save already in progress")]
    Saving,
    #[error("ERR Background append only file rewriting already in progress")]
    Compacting,
}

impl Refusal for SaveError {}

fn save(cx: &mut Context, _: Args) -> Result<()> {
    let persistence = Persistence::of(cx.engine);
    if !cx.can_block() {
        return Err(Error::NotInTransaction);
    }
    let mut schedule = persistence.schedule.lock();
    if schedule.has_request(|purpose| purpose.background) {
        return Err(SaveError::Saving.into());
    }
    let job = schedule.request();
    job.purpose.snapshot = true;
    job.await_end.push(cx.park());
    persistence.work_waits.notify_one();
    Ok(())
}

fn bgsave(cx: &mut Context, mut args: Args) -> Result<()> {
    args.eat("schedule");
    args.end()?;
    let persistence = Persistence::of(cx.engine);
    let mut schedule = persistence.schedule.lock();
    if schedule.has_request(|purpose| purpose.background) {
        return Err(SaveError::Saving.into());
    }
    let must_queue = schedule.running.is_some_and(|(purpose, _)| purpose.requested);
    let job = schedule.request();
    (job.purpose.snapshot, job.purpose.background) = (true, true);
    if cx.can_block() && !must_queue {
        job.await_cut.push(cx.park());
    } else {
        cx.reply.simple("Background saving scheduled");
    }
    persistence.work_waits.notify_one();
    Ok(())
}

fn bgrewriteaof(cx: &mut Context, _: Args) -> Result<()> {
    let persistence = Persistence::of(cx.engine);
    let mut schedule = persistence.schedule.lock();
    if schedule.has_request(|purpose| purpose.compaction) {
        return Err(SaveError::Compacting.into());
    }
    cx.reply.simple(match cx.can_block() && !schedule.has_request(|_| true) {
        true => "Background append only file rewriting started",
        false => "Background append only file rewriting scheduled",
    });
    schedule.request().purpose.compaction = true;
    persistence.work_waits.notify_one();
    Ok(())
}

fn lastsave(cx: &mut Context, _: Args) -> Result<()> {
    let saved_at = Persistence::of(cx.engine).schedule.lock().saved_at;
    cx.reply.integer(saved_at.as_secs() as i64);
    Ok(())
}
