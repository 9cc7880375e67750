//! Reads a declaration's `syntax` into a tree, for COMMAND DOCS.
//!
//! A word without a lower-case letter is a keyword, and any other stands for a value. `[ ]` is
//! optional, `< >` groups, `|` separates alternatives, and `...` repeats what its group holds.

use std::iter::Peekable;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Term {
    Keyword(&'static str),
    Value(&'static str),
    Sequence(Vec<Argument>),
    OneOf(Vec<Argument>),
}

impl Term {
    /// Whether a value with this name is, by convention, a key.
    pub fn names_a_key(name: &str) -> bool {
        let name = name.trim_end_matches(char::is_numeric);
        name.ends_with("key") || matches!(name, "source" | "destination" | "src" | "dst")
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Argument {
    pub term: Term,
    pub optional: bool,
    pub repeats: bool,
}

impl Argument {
    /// The arguments that `syntax` describes, or `None` if its brackets do not pair up.
    pub fn parse(syntax: &'static str) -> Option<Vec<Self>> {
        if syntax.is_empty() {
            return Some(Vec::new());
        }
        let mut tokens = tokens(syntax).chain([">"]).peekable();
        let whole = group(&mut tokens, ">").filter(|_| tokens.next().is_none())?;
        Some(match whole {
            Self { term: Term::Sequence(parts), optional: false, repeats: false } => parts,
            only => vec![only],
        })
    }

    fn plain(term: Term) -> Self {
        Self { term, optional: false, repeats: false }
    }

    /// One argument for all of `parts`, joined by `join` if there are several.
    fn of(parts: Vec<Self>, join: fn(Vec<Self>) -> Term) -> Self {
        <[Self; 1]>::try_from(parts).map_or_else(|parts| Self::plain(join(parts)), |[only]| only)
    }
}

fn tokens(syntax: &'static str) -> impl Iterator<Item = &'static str> {
    const MARKS: [char; 5] = ['[', ']', '<', '>', '|'];
    let pieces = syntax.split_whitespace().flat_map(|word| word.split_inclusive(MARKS));
    let halves = pieces.map(|piece| piece.split_at(piece.find(MARKS).unwrap_or(piece.len())));
    halves.flat_map(<[_; 2]>::from).filter(|token| !token.is_empty())
}

/// The arguments up to the next `|` or closing bracket, and whether they end in `...`.
fn sequence(
    tokens: &mut Peekable<impl Iterator<Item = &'static str>>,
) -> Option<(Vec<Argument>, bool)> {
    let (mut arguments, mut repeats) = (Vec::new(), false);
    while let Some(token) = tokens.next_if(|token| !matches!(*token, "|" | "]" | ">")) {
        match token {
            "..." => repeats = true,
            "<" => arguments.push(group(tokens, ">")?),
            "[" => {
                let group = group(tokens, "]")?;
                // In `key value [key value ...]` the group only says that the pair repeats.
                let once = match &group.term {
                    Term::Sequence(parts) => parts.clone(),
                    term => vec![Argument::plain(term.clone())],
                };
                let restates = group.repeats && arguments.ends_with(&once);
                if restates {
                    arguments.truncate(arguments.len() - once.len());
                }
                arguments.push(Argument { optional: !restates, ..group });
            }
            word if word.contains(char::is_lowercase) => {
                arguments.push(Argument::plain(Term::Value(word)))
            }
            word => arguments.push(Argument::plain(Term::Keyword(word))),
        }
    }
    Some((arguments, repeats))
}

fn group(
    tokens: &mut Peekable<impl Iterator<Item = &'static str>>,
    closer: &str,
) -> Option<Argument> {
    let mut alternatives = Vec::new();
    loop {
        let (parts, repeats) = sequence(tokens).filter(|(parts, _)| !parts.is_empty())?;
        alternatives.push(Argument::of(parts, Term::Sequence));
        match tokens.next()? {
            "|" => {}
            token => {
                let group = Argument::of(alternatives, Term::OneOf);
                return (token == closer)
                    .then_some(Argument { repeats: group.repeats || repeats, ..group });
            }
        }
    }
}
