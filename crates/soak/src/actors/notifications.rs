//! Gateways that subscribe in each way. Each gets every publisher's messages once and in order.

use std::sync::Mutex;

use mooli_testkit::Client;

use crate::stage::Stage;

const PUBLISHERS: usize = 2;
const GATEWAYS: [(u8, &str); 4] = [
    (2, "SUBSCRIBE news:all"),
    (3, "SUBSCRIBE news:all"),
    (3, "PSUBSCRIBE news:*"),
    (2, "SSUBSCRIBE news:shard"),
];

pub fn play(stage: &Stage) -> String {
    let subscribe = |(protocol, command)| {
        let mut client = stage.primary.client();
        client.run(&format!("HELLO {protocol}"));
        assert_eq!(client.run(command).items()[2], 1);
        Mutex::new(client)
    };
    let gateways = GATEWAYS.map(subscribe);
    let (received, published) = stage.beside(
        || stage.crew(gateways.len(), |number| listen(&mut gateways[number].lock().unwrap())),
        || stage.crew(PUBLISHERS, |publisher| publish(stage, publisher)),
    );
    assert!(received.iter().all(|counts| *counts == *published), "{received:?} of {published:?}");
    format!("{} messages to each gateway", published.iter().sum::<u64>())
}

fn publish(stage: &Stage, publisher: usize) -> u64 {
    let (mut link, mut sent) = (stage.link(), 0);
    let commands = |body: String| {
        ["PUBLISH news:all", "SPUBLISH news:shard"]
            .map(|start| format!("{start} {publisher}:{body}"))
    };
    stage.repeat(60, |rng| {
        let bodies = (sent..sent + rng.u64(1..8)).map(|number| format!("{number:0100}"));
        let burst: Vec<_> = bodies.flat_map(commands).collect();
        sent += burst.len() as u64 / 2;
        link.pipeline(&burst);
    });
    link.pipeline(&commands("end".into()));
    sent
}

/// Returns how many messages came from each publisher.
fn listen(client: &mut Client) -> [u64; PUBLISHERS] {
    let (mut received, mut ended) = ([0; PUBLISHERS], 0);
    while ended < PUBLISHERS {
        let frame = client.read();
        let message = frame.items().last().and_then(|message| message.text().split_once(':'));
        let (publisher, body) = message.expect("a message names its publisher");
        let next = &mut received[publisher.parse::<usize>().expect("a publisher is a number")];
        if body == "end" {
            ended += 1;
        } else {
            assert_eq!(body.parse(), Ok(*next), "a message is lost, repeated or out of order");
            *next += 1;
        }
    }
    received
}
