//! `--scan` and `--pipe`.

use std::io::BufRead;
use std::thread;

use anyhow::{Context, Result, bail};

use super::options::Options;
use super::session::Session;
use crate::client::{Value, Words, words};
use crate::text;

const BATCH_BYTES: usize = 64 << 10;

pub fn scan(session: &mut Session, options: &Options) -> Result<()> {
    let mut cursor = b"0".to_vec();
    loop {
        let count = options.count.to_string();
        let step = words!["SCAN", cursor, "MATCH", options.pattern, "COUNT", count];
        let reply = session.call(&step)?.ok()?;
        let [next, keys] = reply.items() else { bail!("the reply to SCAN has no cursor") };
        keys.items().iter().try_for_each(|key| session.print(key))?;
        cursor = next.bytes().to_vec();
        if cursor == b"0" {
            return Ok(());
        }
        thread::sleep(options.interval);
    }
}

/// Sends standard input in batches, and says whether no reply was an error.
pub fn pipe(session: &mut Session) -> Result<bool> {
    let mut input = text::standard_input()?;
    let (mut replies, mut errors) = (0, 0);
    loop {
        let mut batch = Vec::new();
        let reading = fill_batch(&mut input, &mut batch);
        for reply in session.use_connection(|connection| connection.pipeline(&batch))? {
            replies += 1;
            if let Value::Error(message) = reply {
                errors += 1;
                eprintln!("{message}");
            }
        }
        reading.with_context(|| format!("the input is broken after {replies} commands"))?;
        if batch.is_empty() {
            session
                .print(&Value::Status(format!("errors: {errors}, replies: {replies}").into()))?;
            return Ok(errors == 0);
        }
    }
}

fn fill_batch(input: &mut impl BufRead, batch: &mut Vec<Words>) -> Result<()> {
    let mut size_bytes = 0;
    while size_bytes < BATCH_BYTES {
        let command: Words = match input.fill_buf()?.first() {
            None => break,
            Some(b'*') => {
                Value::read(input)?.items().iter().map(|word| word.bytes().into()).collect()
            }
            Some(_) => {
                let mut line = Vec::new();
                input.read_until(b'\n', &mut line)?;
                mooli_resp::split_words(&line).context("a quote is not closed")?
            }
        };
        size_bytes += command.iter().map(|word| word.len() + 8).sum::<usize>();
        batch.extend(Some(command).filter(|command| !command.is_empty()));
    }
    Ok(())
}
