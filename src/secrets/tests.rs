use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

/// Each has its secrets between `«` and `»`.
const EXAMPLES: &[&str] = &[
    r#"Running --token «abc» --db-password=«a,b!c» --tls-private-key-file=/k --kubelet-client-key=/k --v=2"#,
    r#""Login" token="«a \"b\" c»" AWS_SECRET_ACCESS_KEY=«x/y+z» secret="shop/db" automountServiceAccountToken=false"#,
    "password: «hunter»\nfailed to fetch token: Unauthorized, with token «x7Kq2mPz»",
    r#"{"args":["--password","«abc»"],"cmd":["mysql","-p«Tiger77x»","-a","/etc/x1y2z3"],"token":"«»"}"#,
    r#"curl -H "Authorization: Bearer «x7Kq2mPz»" 'https://h:443/a@b?sig=«a%2Bb»&x=1' postgres://jo:«a/b@c»@db/x"#,
    "https://jo:«pw»%40db/x",
    r"https://jo:«pw»\u0040db/x",
    "mysql://root:«pw»@tcp(db:3306)/kine -t «K100000000000000000000000000000000000000000000000000000000000000000::server:x»",
    r#"cannot verify «eyJhbGciOiJSUzI1NiJ9.e30.c2ln» of /pods?continue=eyJ2IjoibWV0YS5rOHMuaW8vdjEifQ"#,
    r#"{"url":"https://hooks.slack.com/«services/T01/B02/Qm9yZWQ»","help":"https://api.slack.com/apps"}"#,
    r#"{"tls":"«-----BEGIN EC PRIVATE KEY-----\nAb+/\n-----END EC PRIVATE KEY-----»\n","next":1}"#,
    "Response Body:\n«00000000  6b 38 73 00 0a  |k8s..|\n00000010  70 77  |pw|»\nnext",
    r#"{"kind":"Secret","metadata":{"annotations":{"last":"{\"data\":{\"a\":\"«YQ==»\"}}\n"}},"data":{"a":"«Yg==»","b":null}}"#,
    r#"{"objectRef":{"resource":"secrets"},"requestObject":[{"value":"«YQ==»","op":"add","path":"/data/a"}]}"#,
    r#"{"kind":"SecretList","items":[{"data":{"a":"«YQ==»"}},{"stringData":{"b":"«cut sho»"#,
    r#"Request Body: {"data":{"a":"«YQ==»"}}"#,
    r#"{"env":[{"name":"DB_PASSWORD","value":"«abc»"},{"name":"MODE","value":"fast"},{"name":"TOKEN","valueFrom":{}}]}"#,
    r#"{"message":"  \"Name\": \"SIGNING_KEY\",\n-  \"Value\": \"«old»\",\n+  \"Value\": \"«new»\",\n  \"ValueFrom\": null"}"#,
    r#"{"message":"as a Secret: error found in #10 byte of ...|«pw\"},\"k»|..., bigger context ...|«{\"a\":\"pw\"}»|..."}"#,
    r#"{"objectRef":{"resource":"secrets"},"message":"yaml: unknown anchor '«pw»' referenced"}"#,
    r#"{"objectRef":{"resource":"secrets"},"message":"webhook \"a\" denied the request: «\"pw\" is weak»","code":400}"#,
    r#"admission webhook "a" denied the request: DB_PASSWORD must not be «Tiger77x» here"#,
    r#"spec.key in body must be of type byte: "«pw»""#,
    r#"{"user":{"extra":{"access-token":["«abc»","«def»"],"scopes":["a"]}}}"#,
    r#"{"kind":"Secret","strngData":{"a":"«b»"},"metadata":{"name":"db"}}"#,
    // These have no secret.
    r#"PWD=/var/lib ; "initial-cluster-token":"etcd-cluster""#,
    r#"{"kind":"ConfigMap","data":{"a":"b"},"volumes":[{"secret":{"secretName":"db"}}],"existingSecret":"db"}"#,
    r#"{"authentication.k8s.io/stale-token":"subject: a","user":{"extra":{"authentication.kubernetes.io/credential-id":["JTI=1"]}}}"#,
    r#"[invalid bearer token, token has expired] failed to get secret: kube-system/a1b2c3 Invalid value: 30080"#,
];

#[test]
fn each_secret_is_masked_and_nothing_else() {
    for example in EXAMPLES {
        let parts: Vec<_> = example.split(['«', '»']).collect();
        let is_secret = |index: usize| index % 2 == 1 && !parts[index].is_empty();
        let expected: String =
            (0..parts.len()).map(|index| if is_secret(index) { MASK } else { parts[index] }).collect();
        let count = (0..parts.len()).filter(|&index| is_secret(index)).count();
        assert_eq!(mask(&parts.concat(), Context::None), (count > 0).then(|| (expected.clone(), count)));
        assert!(count == 0 || clues(&parts.concat()).next().is_some(), "a scan would pass over {example}");
        assert_eq!(mask(&expected, Context::None), None, "masked twice");
    }
}

#[test]
fn a_number_becomes_null_and_a_dump_is_emptied() {
    let masked = |text| mask(text, Context::OfSecret).unwrap().0;
    assert_eq!(masked(r#"{"stringData":{"pin":4821,"a":"b"}}"#), r#"{"stringData":{"pin":null,"a":"MASKED"}}"#);
    assert_eq!(masked("got &value.valueUnstructured{Value:4821}"), "got &value.valueUnstructured{}");
    assert_eq!(masked("expected map, got &{[a b]}"), "expected map, got &{}");
    assert_eq!(masked("Data:map[string][]byte{pin: [52 56],},Type:Opaque"), "Data:map[string][]byte{},Type:Opaque");
}

/// Text made of the keys, quotes, escapes and brackets that the rules react to.
pub fn awkward_text() -> impl Strategy<Value = String> {
    const PARTS: &str = "token= password: password \"token\": user=\" name: key:/ value= \"value\": Value: {Value: Body: \
        data:map[ \"data\": \"/data Secret{ ...| |... Invalid_value:_ \"_denied_request:_ cmd _-p command= &v1.Pod{TypeMeta: --secret \
        https:// /api/v1/namespaces/ /registry/ ?command= &x= system:node: arn:aws:iam:: -----BEGIN_PRIVATE_KEY----- pod_ns( \
        Tiger77x globex é.com 10.1.2.3 fd00:: a@ % %2F %22 %C3 \\ \\\" \\u00 \" ' ` { } [ ] ( ) , : / . 7 =< _ \n";
    let parts: Vec<_> = PARTS.split(' ').map(|part| part.replace('_', " ")).collect();
    prop::collection::vec(prop::sample::select(parts), 0..12).prop_map(|parts| parts.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_is_masked_and_json_stays_json(text in awkward_text()) {
        mask(&text, Context::Public);
        let record = serde_json::json!({"msg": text, "data": {text.clone(): [text]}, "v": 2}).to_string();
        let masked = mask(&record, Context::OfSecret).map_or(record, |(masked, _)| masked);
        let parsed = serde_json::from_str::<serde_json::Value>(&masked);
        prop_assert!(parsed.is_ok_and(|parsed| parsed["v"] == 2), "{masked}");
    }
}
