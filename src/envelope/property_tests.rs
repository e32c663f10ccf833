//! What must hold for any entries in any container. The seed is fixed, so a failure repeats.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::order::TraceJoiner;
use super::*;

/// Entries whose text has the characters that JSON and CSV give a meaning to.
fn entries() -> impl Strategy<Value = Vec<Entry>> {
    let entry =
        (0..3_u8, 0..100_000_i64, r#"[a-c ,;|"\\\[\]{}:é\t\n]{0,40}"#).prop_map(|(stream, millis, text)| Entry {
            line: 0,
            time: Some((1_700_000_000_000 + millis) * 1000),
            stream: format!("etcd-{stream}"),
            text: format!("I0309 14:02:07.000000       1 a.go:1] {text}."),
            id: None,
        });
    prop::collection::vec(entry, 1..30)
}

const CONTAINERS: usize = 9;

fn write(entries: &[Entry], container: usize) -> String {
    let millis = |entry: &Entry| entry.time.unwrap() / 1000;
    let event =
        |entry: &Entry| json!({"logStreamName": entry.stream, "timestamp": millis(entry), "message": entry.text});
    let events: Vec<_> = entries.iter().map(event).collect();
    let joined = |separator| events.iter().map(Value::to_string).collect::<Vec<_>>().join(separator);
    let batch = |entry: &Entry| {
        let event = json!({"timestamp": millis(entry), "message": entry.text});
        json!({"messageType": "DATA_MESSAGE", "logEvents": [event], "logStream": entry.stream}).to_string()
    };
    let rows = |delimiter| {
        let mut writer = ::csv::WriterBuilder::new().delimiter(delimiter).from_writer(Vec::new());
        writer.write_record(["@message", "@timestamp", "@logStream"]).unwrap();
        for entry in entries {
            writer.write_record([&entry.text, &millis(entry).to_string(), &entry.stream]).unwrap();
        }
        String::from_utf8(writer.into_inner().unwrap()).unwrap()
    };
    match container {
        0 => joined("\n"),
        1 => joined(""),
        2 => joined(",\r\n") + ",",
        3 => Value::from(events).to_string(),
        4 => format!("\u{feff}{:#}", Value::from(events)),
        5 => format!("{:#}", json!({"events": events, "searchedLogStreams": [{"a": []}], "note": "]}"})),
        6 => entries.iter().map(batch).collect(),
        7 => rows(b','),
        _ => format!("sep=;\n{}", rows(b';')),
    }
}

fn read(envelope: Envelope, bytes: &[u8]) -> (Vec<Entry>, Problems) {
    let mut entries = Vec::new();
    let (problems, outcome) = envelope.read(bytes, &mut |entry| {
        entries.push(Entry { line: 0, ..entry });
        Ok(())
    });
    outcome.unwrap();
    (entries, problems)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn every_container_gives_back_its_entries(entries in entries(), container in 0..CONTAINERS) {
        let text = write(&entries, container);
        let (found, problems) = read(detect(text.as_bytes(), "").unwrap(), text.as_bytes());
        prop_assert_eq!((found, problems.damage, problems.warning), (entries, None, None));
    }

    #[test]
    fn a_cut_array_gives_its_whole_entries_and_reports_damage(entries in entries(), container in 3..5_usize, cut: prop::sample::Index) {
        let text = write(&entries, container);
        let kept = &text.as_bytes()[..10 + cut.index(text.len() - 10)];
        let (found, problems) = read(detect(text.as_bytes(), "").unwrap(), kept);
        let whole = String::from_utf8_lossy(kept).matches("logStreamName").count().saturating_sub(1);
        prop_assert_eq!(&found[..whole], &entries[..whole]);
        prop_assert!(problems.damage.is_some());
    }

    #[test]
    fn a_torn_line_costs_no_other_entry(entries in entries(), line: prop::sample::Index, cut: prop::sample::Index) {
        let text = write(&entries, 0);
        let mut lines: Vec<_> = text.lines().collect();
        let torn = lines[line.index(lines.len())];
        lines.insert(line.index(lines.len()), &torn[..torn.floor_char_boundary(1 + cut.index(torn.len() - 2))]);
        let (mut found, problems) = read(detect(text.as_bytes(), "").unwrap(), lines.join("\n").as_bytes());
        found.remove(line.index(entries.len()));
        prop_assert_eq!(found, entries);
        prop_assert!(problems.damage.is_some());
    }

    #[test]
    fn interleaved_traces_come_back_together(turns in Just([0, 0, 0, 0, 1, 1, 1, 1, 2, 2, 2, 2]).prop_shuffle()) {
        let line = |id: usize, place: usize| format!("Trace[{id}]: {}", ["\"Get\"", "---\"a\"", "---\"b\"", "[1s] [1s] END"][place]);
        let mut joiner = TraceJoiner::default();
        let mut places = [0; 3];
        let mut expected = Vec::new();
        for id in turns {
            if places[id] == 0 {
                expected.extend((0..4).map(|place| line(id, place)));
            }
            joiner.push(Entry { text: line(id, places[id]), ..Entry::default() });
            places[id] += 1;
        }
        let found: Vec<_> = std::iter::from_fn(|| joiner.pop(true)).flatten().map(|entry| entry.text).collect();
        prop_assert_eq!(found, expected);
    }
}
