//! Audit events that are read lazily give what `serde_json` reads, however they are spelt.

use proptest::prelude::*;
use proptest::sample::select;
use serde_json::{Value, json};

use super::{config, of_bytes};

/// Each column, and the place in an event from which it comes unchanged.
const COLUMNS: [(&str, &str); 12] = [
    ("audit_id", "/auditID"),
    ("api_verb", "/verb"),
    ("username", "/user/username"),
    ("groups", "/user/groups"),
    ("impersonated_user", "/impersonatedUser/username"),
    ("source_ips", "/sourceIPs"),
    ("user_agent", "/userAgent"),
    ("object_name", "/objectRef/name"),
    ("status", "/responseStatus/code"),
    ("message", "/responseStatus/message"),
    ("start_ts", "/requestReceivedTimestamp"),
    ("decision_reason", "/annotations/authorization.k8s.io~1reason"),
];

/// Text made of the pieces that could mislead a reader which does not parse everything.
fn text() -> impl Strategy<Value = String> {
    let pieces = ["van", "é", "\"", "\\", "{", "}", "[", "]", ",", ":", " ", "\n", "},\"", "\",\"verb\":\"", "&"];
    prop::collection::vec(select(pieces.to_vec()), 1..5).prop_map(|pieces| pieces.concat())
}

/// A body that uses the keys of an event at every depth.
fn body() -> impl Strategy<Value = Value> {
    let keys = ["user", "username", "verb", "responseStatus", "code", "requestReceivedTimestamp", "annotations", ""];
    prop_oneof![text().prop_map(Value::from), any::<u16>().prop_map(Value::from), Just(Value::Null)].prop_recursive(
        4,
        20,
        4,
        move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((select(keys.to_vec()), inner), 0..4).prop_map(Value::from_iter),
            ]
        },
    )
}

fn event() -> impl Strategy<Value = Value> {
    let texts = prop::array::uniform8(text());
    let whole = (texts, body(), body(), 100..600).prop_map(|([a, b, c, d, e, f, g, h], request, response, code)| {
        json!({
            "kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "RequestResponse", "auditID": a,
            "stage": "ResponseComplete", "requestURI": "/api/v1/pods?a=1&b=2", "verb": "create",
            "user": {"extra": {"username": [c]}, "username": b, "groups": [c, d]}, "impersonatedUser": {"username": e},
            "sourceIPs": [d], "userAgent": f, "objectRef": {"resource": "pods", "name": g},
            "responseStatus": {"metadata": {}, "message": h, "details": request, "code": code},
            "requestObject": request, "responseObject": response,
            "requestReceivedTimestamp": "2031-03-09T14:02:07.250000Z", "stageTimestamp": "2031-03-09T14:02:08.000000Z",
            "annotations": {"requestReceivedTimestamp": a, "authorization.k8s.io/reason": e},
        })
    });
    (whole, any::<u32>(), prop::option::of(prop::array::uniform18(any::<u8>()))).prop_map(|(event, present, order)| {
        let members = event.as_object().unwrap().clone().into_iter().enumerate();
        let is_kept = |(at, (key, _)): &(usize, (String, Value))| {
            (present >> at) & 3 != 0 || matches!(key.as_str(), "auditID" | "requestURI")
        };
        let mut members: Vec<_> = members.filter(is_kept).collect();
        members.sort_by_key(|(at, _)| order.map(|order| order[*at]));
        members.into_iter().map(|(_, member)| member).collect()
    })
}

/// Writes an event as Go does, with spaces as Python does, or with escapes that no encoder needs.
fn spell(event: &Value, style: usize) -> String {
    match style {
        0 => event.to_string().replace('&', "\\u0026"),
        1 => serde_json::to_string_pretty(event).unwrap().lines().map(str::trim).collect::<Vec<_>>().join(" "),
        _ => event.to_string().replace("van", "v\\u0061n").replace("\"user", "\"\\u0075ser").replace('/', "\\/"),
    }
}

proptest! {
    #![proptest_config(config(24))]

    #[test]
    fn each_column_agrees_with_serde_json_alone_and_among_others(events in prop::collection::vec((event(), 0..3_usize), 40)) {
        // Two events with one id might be one that was delivered twice.
        let mut events = events;
        for (number, (event, _)) in events.iter_mut().enumerate() {
            event["auditID"] = format!("{}{number}", event["auditID"].as_str().unwrap()).into();
        }
        let log: String = events.iter().map(|(event, style)| spell(event, *style) + "\n").collect();
        let backwards: Vec<_> = COLUMNS.into_iter().rev().collect();
        let choices: Vec<_> = COLUMNS.chunks(1).chain([&backwards[..]]).collect();
        let statement = |columns: &&[(&str, &str)]| {
            let names: Vec<_> = columns.iter().map(|(name, _)| *name).collect();
            format!("SELECT {} FROM audit_events", names.join(", "))
        };
        let answers = of_bytes(log.as_bytes(), 4000, &choices.iter().map(statement).collect::<Vec<_>>());
        for (columns, rows) in choices.iter().zip(answers) {
            let row = |(event, _): &(Value, _)| Value::from_iter(columns.iter().map(|(_, place)| event.pointer(place).cloned())).to_string();
            prop_assert_eq!(rows, events.iter().map(row).collect::<Vec<_>>());
        }
    }
}

#[test]
fn a_search_finds_a_name_behind_any_escape() {
    let names = ["van-2", "v%61n-2", "van%2D2", r"v\u0061n-2", r"van\u002d2", r"v\u002561n-2", r"v%\u00361n-2"];
    let event =
        |name: &str| format!("{{\"auditID\":\"1\",\"requestURI\":\"/api/v1/nodes/{name}\",\"verb\":\"get\"}}\n");
    let log: String = names.iter().map(|name| event("cart").repeat(50) + &event(name)).collect();
    let count = "SELECT count(*) FROM audit_events WHERE object_name = 'van-2'".to_owned();
    assert_eq!(of_bytes(log.as_bytes(), 1000, &[count]), [["[7]"]]);
}
