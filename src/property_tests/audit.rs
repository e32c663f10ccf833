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
    let whole = (texts, body(), body(), select(vec![200, 201, 403, 429, 500, 503])).prop_map(|([a, b, c, d, e, f, g, h], request, response, code)| {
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
        _ => event
            .to_string()
            .replace("van", "v\\u0061n")
            .replace("\"user", "\"\\u0075ser")
            .replace("\"code", "\"c\\u006fde")
            .replace('/', "\\/"),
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

    #[test]
    fn a_filter_on_the_status_finds_it_however_it_is_spelt(events in prop::collection::vec((event(), 0..3_usize), 40)) {
        let line = |((event, style), number): (&(Value, usize), usize)| {
            let mut event = event.clone();
            event["auditID"] = number.to_string().into();
            spell(&event, *style) + "\n"
        };
        let log: String = events.iter().zip(0..).map(line).collect();
        for (filter, codes) in [("= 429", 429..430), (">= 500", 500..600), ("> 403", 404..600), ("BETWEEN 400 AND 499", 400..500)] {
            let statuses = events.iter().filter_map(|(event, _)| event.pointer("/responseStatus/code")?.as_i64());
            let count = format!("SELECT count(*) FROM audit_events WHERE status {filter}");
            let expected = format!("[{}]", statuses.filter(|status| codes.contains(status)).count());
            prop_assert_eq!(of_bytes(log.as_bytes(), 1000, &[count]), [[expected]]);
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

/// An event of a request for a ConfigMap, with `more` among its members.
fn request(number: usize, verb: &str, name: &str, more: &str) -> String {
    let uri = format!("/api/v1/namespaces/shop/configmaps/{name}");
    let time = format!("2031-03-09T14:02:07.{number:06}Z");
    format!(
        r#"{{"auditID":"{number}","requestURI":"{uri}","verb":"{verb}","responseStatus":{{"code":200}},{more}"stageTimestamp":"{time}"}}"#
    ) + "\n"
}

#[test]
fn an_audit_log_takes_the_place_of_the_request_log_even_if_no_event_passes_the_filter() {
    let write = r#"I0309 14:02:07.004512       1 httplog.go:1] "HTTP" verb="PUT" URI="/api/v1/nodes/van" resp=200"#;
    let writes = format!("{write}\n").repeat(40);
    let statements = ["true", "name = 'van'"].map(|filter| format!("SELECT count(*) FROM changes WHERE {filter}"));
    assert_eq!(of_bytes(writes.as_bytes(), 1000, &statements), [["[40]"], ["[40]"]]);
    for (verb, changes) in [("get", "[0]"), ("update", "[1]")] {
        let log = writes.clone() + &request(1, verb, "cart", "");
        assert_eq!(of_bytes(log.as_bytes(), 1000, &statements), [[changes], ["[0]"]]);
    }
}

#[test]
fn fields_are_compared_however_late_the_first_body_comes() {
    let body = |colour: &str| {
        format!(
            r#""responseObject":{{"kind":"ConfigMap","metadata":{{"name":"cart"}},"data":{{"colour":"{colour}"}}}},"#
        )
    };
    let mut log: String = (0..50).map(|number| request(number, "update", "cart", "")).collect();
    let statement = ["SELECT old_value, new_value FROM field_changes WHERE is_old_known".to_owned()];
    assert_eq!(of_bytes(log.as_bytes(), 1000, &statement), [[""; 0]]);
    log.extend([request(50, "update", "cart", &body("red")), request(51, "update", "cart", &body("blue"))]);
    assert_eq!(of_bytes(log.as_bytes(), 1000, &statement), [[r#"["red","blue"]"#]]);
}
