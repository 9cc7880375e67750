//! A person lists one folder while everything around it changes. Each listing has all its keys.

use std::collections::BTreeSet;

use crate::stage::Stage;

const KEYS: usize = 300;

pub fn play(stage: &Stage) -> String {
    let mut link = stage.link();
    link.pipeline(
        &(0..KEYS).map(|key| format!("HSET folder:{key} name {key}")).collect::<Vec<_>>(),
    );
    let (mut cursor, mut seen, mut listings) = ("0".to_owned(), BTreeSet::new(), 0);
    stage.repeat(30, |_| {
        let page = call!(link, "SCAN {cursor} MATCH folder:* COUNT 1000");
        cursor = page.items()[0].text().to_owned();
        for key in page.items()[1].items().iter().map(|key| key.text()) {
            let details = link.pipeline(&[format!("TYPE {key}"), format!("PTTL {key}")]);
            assert!(details[0] == "hash" && details[1] == -1, "{key} shows as {details:?}");
            seen.insert(key.to_owned());
        }
        if cursor == "0" {
            assert_eq!(std::mem::take(&mut seen).len(), KEYS, "a listing missed keys");
            listings += 1;
        }
    });
    format!("{listings} listings")
}
