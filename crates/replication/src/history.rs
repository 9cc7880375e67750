//! Which stream the data follows. The same ID and offset mean the same data, on any server.

pub const ID_BYTES: usize = 40;

pub struct History {
    pub id: String,
    /// The ID before this one, and the offset up to which the two streams are the same.
    pub former: Option<(String, u64)>,
    /// Whether every write is in the stream. A server that has no replicas does not bother.
    pub is_kept: bool,
}

pub fn random_id() -> String {
    (0..ID_BYTES).map(|_| fastrand::digit(16)).collect()
}

pub fn parse_id(text: &[u8]) -> Option<String> {
    let is_id = text.len() == ID_BYTES && text.iter().all(u8::is_ascii_alphanumeric);
    is_id.then(|| String::from_utf8_lossy(text).into())
}

impl History {
    pub fn unkept() -> Self {
        Self { id: random_id(), former: None, is_kept: false }
    }

    pub fn kept(id: String) -> Self {
        Self { id, former: None, is_kept: true }
    }

    /// Goes on under another ID from `offset`.
    pub fn branch(&mut self, id: String, offset: u64) {
        let former = std::mem::replace(&mut self.id, id);
        self.former = self.is_kept.then_some((former, offset));
        self.is_kept = true;
    }

    /// Whether the stream `id` was this one as far as `offset`.
    pub fn includes(&self, id: &str, offset: u64) -> bool {
        let is_former = |(former, end): &(String, u64)| former == id && offset <= *end;
        self.is_kept && (self.id == id || self.former.as_ref().is_some_and(is_former))
    }
}

/// A server's start without any keys. The IDs that it then issues all begin alike, so it can tell
/// a replica of its own from one that holds data which it never had, and may have lost.
#[derive(Clone)]
pub struct BlankStart {
    prefix: String,
}

impl BlankStart {
    /// The auxiliary field with which a snapshot warns the second kind of replica.
    pub const LABEL: &str = "mooli-started-empty";
    const PREFIX_BYTES: usize = 16;

    pub fn random() -> Self {
        Self { prefix: random_id()[..Self::PREFIX_BYTES].into() }
    }

    pub fn new_id(&self) -> String {
        self.prefix.clone() + &random_id()[Self::PREFIX_BYTES..]
    }

    pub fn has_issued(&self, id: &str) -> bool {
        id.starts_with(&self.prefix)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_former_stream_counts_only_up_to_the_branch() {
        let mut history = History::kept("old".into());
        history.branch("new".into(), 100);
        let asked = [("old", 100), ("old", 101), ("new", 101), ("other", 0)];
        assert_eq!(asked.map(|(id, at)| history.includes(id, at)), [true, false, true, false]);
    }

    #[test]
    fn a_stream_that_missed_writes_is_nobodys_past() {
        let mut history = History::unkept();
        let id = history.id.clone();
        assert!(!history.includes(&id, 0));
        history.branch(random_id(), 0);
        assert!(!history.includes(&id, 0));
    }
}
