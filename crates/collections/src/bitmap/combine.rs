//! Bitwise operations across strings, fed one at a time. The result is as long as the longest.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operator {
    And,
    Or,
    Xor,
    /// Set in none of the sources.
    Not,
    /// Set in the first source and in no other.
    Diff,
    /// Set in some other source and not in the first.
    Diff1,
    /// Set in the first source and in some other.
    AndOr,
    /// Set in exactly one source.
    One,
}

#[derive(Debug)]
pub struct Combination {
    operator: Operator,
    /// The running result, or the first source where that is set against the others.
    main: Option<Vec<u8>>,
    /// The union of the later sources; for `One`, the bits seen more than once.
    others: Vec<u8>,
}

/// Applies `operation` to `target` and `source`, as if the shorter went on with zeros.
fn apply(target: &mut Vec<u8>, source: &[u8], operation: impl Fn(u8, u8) -> u8) {
    target.resize(target.len().max(source.len()), 0);
    let (both, rest) = target.split_at_mut(source.len());
    both.iter_mut().zip(source).for_each(|(byte, &other)| *byte = operation(*byte, other));
    rest.iter_mut().for_each(|byte| *byte = operation(*byte, 0));
}

/// Like [`apply`] for operations that a zero leaves alone, in time that follows `source` only.
fn merge(target: &mut Vec<u8>, source: &[u8], operation: impl Fn(u8, u8) -> u8) {
    target.iter_mut().zip(source).for_each(|(byte, &other)| *byte = operation(*byte, other));
    target.extend_from_slice(source.get(target.len()..).unwrap_or_default());
}

impl Combination {
    pub fn new(operator: Operator) -> Self {
        Self { operator, main: None, others: Vec::new() }
    }

    pub fn feed(&mut self, source: &[u8]) {
        let Some(main) = &mut self.main else {
            self.main = Some(source.to_vec());
            return;
        };
        match self.operator {
            Operator::And => apply(main, source, |a, b| a & b),
            Operator::Or | Operator::Not => merge(main, source, |a, b| a | b),
            Operator::Xor => merge(main, source, |a, b| a ^ b),
            Operator::Diff | Operator::Diff1 | Operator::AndOr => {
                merge(&mut self.others, source, |a, b| a | b)
            }
            Operator::One => {
                self.others.resize(self.others.len().max(source.len()), 0);
                for ((repeated, seen), new) in self.others.iter_mut().zip(&*main).zip(source) {
                    *repeated |= seen & new;
                }
                merge(main, source, |a, b| a | b);
            }
        }
    }

    pub fn finish(self) -> Vec<u8> {
        let mut main = self.main.unwrap_or_default();
        match self.operator {
            Operator::And | Operator::Or | Operator::Xor => {}
            Operator::Not => main.iter_mut().for_each(|byte| *byte = !*byte),
            Operator::Diff | Operator::One => apply(&mut main, &self.others, |a, b| a & !b),
            Operator::Diff1 => apply(&mut main, &self.others, |a, b| !a & b),
            Operator::AndOr => apply(&mut main, &self.others, |a, b| a & b),
        }
        main
    }
}
