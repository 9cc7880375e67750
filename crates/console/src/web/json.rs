//! Bytes and replies as the page sees them.
//!
//! Bytes travel as strings with one character, U+0000 to U+00FF, for each byte. Nothing is lost,
//! and the page can compare, cut and index them as they are.

use serde::Deserialize;
use serde_json::json;

use crate::client::{Value, Words};

pub type Json = serde_json::Value;

#[derive(Deserialize)]
#[serde(try_from = "String")]
pub struct Bytes(pub Vec<u8>);

impl TryFrom<String> for Bytes {
    type Error = std::char::TryFromCharError;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.chars().map(u8::try_from).collect::<Result<_, _>>().map(Self)
    }
}

pub fn words(command: Vec<Bytes>) -> Words {
    command.into_iter().map(|word| word.0).collect()
}

pub fn bytes(bytes: &[u8]) -> Json {
    bytes.iter().copied().map(char::from).collect::<String>().into()
}

pub fn reply(value: &Value) -> Json {
    match value {
        Value::Nil => Json::Null,
        Value::Error(message) => json!({ "error": message }),
        Value::Integer(number) => json!(number),
        Value::Boolean(truth) => json!(truth),
        Value::Array(items) | Value::Set(items) | Value::Map(items) => {
            items.iter().map(reply).collect()
        }
        _ => bytes(value.bytes()),
    }
}
