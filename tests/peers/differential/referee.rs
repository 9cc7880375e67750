//! Plays an episode on both servers, finds its first difference, and shrinks it.

use std::io;

use mooli_testkit::{Dump, Program, Record, Server, Value, dump, encode};

use super::agreement::{self, Transcript};
use super::episode::Episode;

const SETTINGS: &[&str] = &["--save", "", "--appendonly", "no", "--hz", "500"];
const CLEAN_SLATE: [&[&str]; 3] = [&["FLUSHALL"], &["SCRIPT", "FLUSH"], &["FUNCTION", "FLUSH"]];
const MOST_SHRINKING_PLAYS: usize = 400;

pub struct Difference {
    /// Equal for differences that probably have one cause.
    pub kind: String,
    pub description: String,
    /// How many of the episode's commands led to it.
    commands: usize,
}

pub struct Referee {
    redis: Server,
    subject: Server,
}

impl Referee {
    pub fn new(subject: Program) -> Self {
        Self {
            redis: Server::start(Program::redis(), SETTINGS),
            subject: Server::start(subject, SETTINGS),
        }
    }

    pub fn play(&mut self, episode: &Episode) -> Option<Difference> {
        let expected =
            replies(&self.redis, episode).unwrap_or_else(|e| panic!("Redis: {e} in {episode}"));
        match replies(&self.subject, episode) {
            Ok(actual) => first_differing_reply(episode, &expected, &actual)
                .or_else(|| self.differing_data(episode)),
            Err(error) => Some(self.recover(episode, &error)),
        }
    }

    /// Drops ever smaller runs of commands for as long as the same kind of difference remains.
    pub fn shrink(
        &mut self,
        mut episode: Episode,
        mut difference: Difference,
    ) -> (Episode, Difference) {
        episode.commands.truncate(difference.commands);
        let mut run = episode.commands.len().div_ceil(2);
        let mut start = 0;
        for _ in 0..MOST_SHRINKING_PLAYS {
            if start >= episode.commands.len() {
                (run, start) = (run / 2, 0);
            }
            if run == 0 || difference.kind.contains("WouldBlock") {
                break;
            }
            let mut shorter = episode.clone();
            shorter.commands.drain(start..episode.commands.len().min(start + run));
            match self.play(&shorter).filter(|found| found.kind == difference.kind) {
                Some(found) => {
                    shorter.commands.truncate(found.commands);
                    (episode, difference) = (shorter, found);
                }
                None => start += run,
            }
        }
        (episode, difference)
    }

    fn differing_data(&self, episode: &Episode) -> Option<Difference> {
        let (Dump(expected), Dump(actual)) =
            (dump(&mut self.redis.client()), dump(&mut self.subject.client()));
        let differs = |key: &_| match (expected.get(key), actual.get(key)) {
            (Some(expected), Some(actual)) => !agreement::same_record(expected, actual),
            _ => true,
        };
        let key = expected.keys().chain(actual.keys()).find(|key| differs(key))?;
        let records = [expected.get(key), actual.get(key)];
        let kind = |record: Option<&Record>| record.map(|record| record.kind.clone());
        Some(Difference {
            kind: format!("{} {:?}", key.1.escape_ascii(), records.map(kind)),
            description: format!(
                "  then {} in db {} holds\n{}",
                key.1.escape_ascii(),
                key.0,
                side_by_side(&records[0], &records[1])
            ),
            commands: episode.commands.len(),
        })
    }

    fn recover(&mut self, episode: &Episode, error: &io::Error) -> Difference {
        let output = self.subject.output();
        let panic: Vec<_> =
            output.lines().skip_while(|line| !line.contains("panicked")).take(2).collect();
        self.subject.kill();
        self.subject.restart();
        let place = panic.first().and_then(|line| line.split_once("panicked"));
        Difference {
            kind: place
                .map_or_else(|| format!("{:?}", error.kind()), |(_, place)| place.to_owned()),
            description: format!("  no reply: {error}\n  {}", panic.join("\n  ")),
            commands: episode.commands.len(),
        }
    }
}

fn replies(server: &Server, episode: &Episode) -> io::Result<Vec<Value>> {
    let mut client = server.client();
    client.try_pipeline(CLEAN_SLATE)?;
    client.try_call(&["HELLO", if episode.resp3 { "3" } else { "2" }])?;
    let mut request = Vec::new();
    episode.commands.iter().for_each(|command| encode(&mut request, command));
    client.try_send_raw(&request)?;
    episode.commands.iter().map(|_| client.try_read()).collect()
}

fn first_differing_reply(
    episode: &Episode,
    expected: &[Value],
    actual: &[Value],
) -> Option<Difference> {
    let mut transcript = Transcript::default();
    episode.commands.iter().enumerate().find_map(|(index, command)| {
        let (name, expected, actual) =
            transcript.disagreement(command, &expected[index], &actual[index])?;
        Some(Difference {
            kind: format!("{name} {} {}", outline(expected), outline(actual)),
            description: side_by_side(expected, actual),
            commands: index + 1,
        })
    })
}

/// The start of an error's text, before any echoed argument.
fn outline(reply: &Value) -> String {
    match reply {
        Value::Error(message) => message.chars().take_while(|c| *c != '\'').take(40).collect(),
        _ => String::new(),
    }
}

/// Shows long values from shortly before the point where they part.
fn side_by_side(expected: &impl std::fmt::Debug, actual: &impl std::fmt::Debug) -> String {
    let (expected, actual) = (format!("{expected:?}"), format!("{actual:?}"));
    let shared = expected.chars().zip(actual.chars()).take_while(|(a, b)| a == b).count();
    let window =
        |text: &str| text.chars().skip(shared.saturating_sub(200)).take(400).collect::<String>();
    format!("  Redis: {}\n  other: {}", window(&expected), window(&actual))
}
