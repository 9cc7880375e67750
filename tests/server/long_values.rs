//! Long strings, which are shared between requests, records and replies instead of being copied.

use mooli_testkit::{encode, wait_until};

use crate::start;

#[test]
fn a_long_string_is_sent_as_it_was_when_it_was_read() {
    let server = start(&["--save", ""]);
    let value: String = ('a'..='w').cycle().take(9 << 20).collect();
    let (mut writer, mut reader) = (server.client(), server.client());
    writer.call(&["SET", "k", &value, "EX", "1000"]);
    reader.send(&["MGET", "k", "missing", "k"]);
    wait_until("the reply is waiting", || writer.run("CLIENT LIST").text().contains("cmd=mget"));
    writer.run("SETRANGE k 1 changed");
    assert_eq!(writer.run("APPEND k !").integer(), (9 << 20) + 1);
    let reply = reader.read();
    assert!(reply.items()[0].text() == value && reply.items()[2].text() == value);
    assert_eq!(reader.run("GETRANGE k 0 9").text(), "achangedij");
    assert!(reader.run("TTL k").integer() > 900);
    assert!(reader.run("GETEX k EX 0").is_error());
    assert_eq!(reader.run("PING").text(), "PONG");
}

#[test]
fn a_long_message_reaches_each_subscriber_whole() {
    let server = start(&[]);
    let message: String = ('a'..='w').cycle().take(3 << 20).collect();
    let mut subscribers = ["SUBSCRIBE news", "PSUBSCRIBE n*"].map(|line| {
        let mut subscriber = server.client();
        subscriber.run(line);
        subscriber
    });
    server.client().pipeline([["PUBLISH", "news", &message], ["PUBLISH", "news", "short"]]);
    for subscriber in &mut subscribers {
        for expected in [&*message, "short"] {
            assert!(subscriber.read().items().last().unwrap().text() == expected);
        }
    }
}

#[test]
fn a_long_argument_is_answered_wherever_its_sender_pauses() {
    let server = start(&["--save", ""]);
    let (mut client, mut watcher, mut request) = (server.client(), server.client(), Vec::new());
    encode(&mut request, &["SET", "k", &"v".repeat(700_000)]);
    for pause in [30, 100_000, 600_000, 650_000, request.len() - 1] {
        client.try_send_raw(&request[..pause]).unwrap();
        wait_until("some is read", || {
            watcher.run("CLIENT LIST").text().matches("qbuf=0 ").count() < 2
        });
        client.try_send_raw(&request[pause..]).unwrap();
        assert_eq!(client.read().text(), "OK");
        assert_eq!(client.run("STRLEN k").integer(), 700_000);
    }
}
