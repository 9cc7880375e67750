//! The notation in which families describe their commands.
//!
//! | Notation | Produces |
//! |---|---|
//! | `[A B]` | `A B`, half of the time |
//! | `(A\|B C)` | `A`, or `B C` |
//! | `{A}`, `{A}*50` | One to three `A`, or up to 50 |
//! | `#{A}` | The same after their count, which is sometimes wrong |
//! | `<name>`, `<0..9>` | Inside a word: see `vocabulary` |
//! | `@name` | Like `<name>`, but the same throughout the line |
//! | `%` | Any one command of the episode's families |
//! | `A; B` | Two commands |
//! | `!A` | A command that is never garbled |

use std::collections::HashMap;
use std::iter::Peekable;

use fastrand::Rng;

use super::vocabulary::Speaker;

pub type Command = Vec<Vec<u8>>;

const PUNCTUATION: [char; 10] = ['[', ']', '(', '|', ')', '{', '}', '#', ';', '!'];

pub struct Line(Vec<Node>);

enum Node {
    Word(&'static str),
    Optional(Line),
    Choice(Vec<Line>),
    Repeat { body: Line, most: usize, counted: bool },
    AnyCommand,
    NextCommand,
    Verbatim,
}

impl Line {
    pub fn parse(text: &'static str) -> Self {
        let pieces = text.split_whitespace().flat_map(|word| word.split_inclusive(PUNCTUATION));
        let tokens = pieces.flat_map(|piece| {
            let (word, mark) = piece.split_at(piece.find(PUNCTUATION).unwrap_or(piece.len()));
            [word, mark]
        });
        let mut tokens = tokens.filter(|token| !token.is_empty()).peekable();
        let line = Self::sequence(&mut tokens);
        assert!(tokens.next().is_none(), "unbalanced: {text}");
        line
    }

    fn sequence(tokens: &mut Peekable<impl Iterator<Item = &'static str>>) -> Self {
        let mut nodes = Vec::new();
        while let Some(token) = tokens.next_if(|token| !["]", "|", ")", "}"].contains(token)) {
            nodes.push(match token {
                "[" => Node::Optional(Self::enclosed(tokens, "]")),
                "(" => {
                    let mut options = vec![Self::sequence(tokens)];
                    while tokens.next() == Some("|") {
                        options.push(Self::sequence(tokens));
                    }
                    Node::Choice(options)
                }
                "{" | "#" => {
                    let counted = token == "#" && tokens.next() == Some("{");
                    let body = Self::enclosed(tokens, "}");
                    let limit = tokens.next_if(|token| token.len() > 1 && token.starts_with('*'));
                    let most = limit.map_or(3, |limit| limit[1..].parse().expect("a count"));
                    Node::Repeat { body, most, counted }
                }
                "%" => Node::AnyCommand,
                ";" => Node::NextCommand,
                "!" => Node::Verbatim,
                word => Node::Word(word),
            });
        }
        Self(nodes)
    }

    fn enclosed(tokens: &mut Peekable<impl Iterator<Item = &'static str>>, closing: &str) -> Self {
        let line = Self::sequence(tokens);
        assert_eq!(tokens.next(), Some(closing));
        line
    }
}

/// Turns one line into commands.
pub struct Expansion<'a> {
    rng: &'a mut Rng,
    speaker: &'a mut Speaker,
    /// What `%` chooses from.
    single_commands: &'a [&'a Line],
    bound: HashMap<&'static str, Vec<u8>>,
    commands: Vec<Command>,
    words: Command,
    verbatim: bool,
}

impl<'a> Expansion<'a> {
    pub fn run(
        line: &Line,
        rng: &'a mut Rng,
        speaker: &'a mut Speaker,
        single_commands: &'a [&'a Line],
    ) -> Vec<Command> {
        let mut expansion = Self {
            rng,
            speaker,
            single_commands,
            bound: HashMap::new(),
            commands: Vec::new(),
            words: Vec::new(),
            verbatim: false,
        };
        expansion.line(line);
        expansion.end_command();
        expansion.commands
    }

    fn line(&mut self, line: &Line) {
        for node in &line.0 {
            match node {
                Node::Word(word) => self.word(word),
                Node::Optional(body) if self.rng.bool() => self.line(body),
                Node::Optional(_) => {}
                Node::Choice(options) => {
                    let chosen = self.rng.usize(..options.len());
                    self.line(&options[chosen]);
                }
                Node::Repeat { body, most, counted } => self.repeat(body, *most, *counted),
                Node::AnyCommand => {
                    let chosen = self.rng.usize(..self.single_commands.len());
                    self.line(self.single_commands[chosen]);
                }
                Node::NextCommand => self.end_command(),
                Node::Verbatim => self.verbatim = true,
            }
        }
    }

    fn word(&mut self, word: &'static str) {
        // A slip in one of many repeats would spoil nearly every long command.
        let may_slip = !self.verbatim && self.words.len() < 16;
        let word = match word.strip_prefix('@') {
            Some(name) => {
                let draw = || self.speaker.say(&format!("<{name}>"), self.rng, may_slip);
                self.bound.entry(name).or_insert_with(draw).clone()
            }
            None => self.speaker.say(word, self.rng, may_slip),
        };
        self.words.push(word);
    }

    fn repeat(&mut self, body: &Line, most: usize, counted: bool) {
        let times = self.rng.usize(1..=most);
        if counted {
            let wrong = self.rng.choice([0, -1, times as i64 - 1, times as i64 + 1, 1000]);
            let count =
                wrong.filter(|_| !self.verbatim && self.rng.u8(..30) == 0).unwrap_or(times as i64);
            self.words.push(count.to_string().into());
        }
        (0..times).for_each(|_| self.line(body));
    }

    fn end_command(&mut self) {
        let mut words = std::mem::take(&mut self.words);
        if !std::mem::take(&mut self.verbatim) && !words.is_empty() && self.rng.u8(..12) == 0 {
            garble(&mut words, self.rng);
        }
        if !words.is_empty() {
            self.commands.push(words);
        }
    }
}

/// Makes one of the mistakes that a person might, or changes the case of keywords.
fn garble(words: &mut Command, rng: &mut Rng) {
    let at = rng.usize(1..=words.len());
    match rng.u8(..6) {
        0 => words.truncate(at),
        1 => words.insert(at, b"junk".to_vec()),
        2 if at < words.len() => drop(words.remove(at)),
        3 if at < words.len() => words.insert(at, words[at].clone()),
        4 if at + 2 <= words.len() && is_keyword(&words[at]) => {
            words.extend_from_within(at..at + 2)
        }
        _ => words
            .iter_mut()
            .filter(|word| is_keyword(word))
            .for_each(|word| word.make_ascii_lowercase()),
    }
}

fn is_keyword(word: &[u8]) -> bool {
    word.len() > 1 && word.iter().all(u8::is_ascii_uppercase)
}
