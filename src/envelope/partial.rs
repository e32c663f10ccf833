//! What a log service's reply says of the entries that it left out.

use serde_json::Value;

/// CloudWatch, its command with `--max-items`, and Cloud Logging name the next page under these keys.
const PAGE_KEYS: [&str; 3] = ["nextToken", "NextToken", "nextPageToken"];

pub fn further_pages(reply: &Value) -> Option<String> {
    let key = PAGE_KEYS.into_iter().find(|key| reply[key].as_str().is_some_and(|token| !token.is_empty()))?;
    Some(format!("partial: it ends with a page that has a `{key}`; fetch all the pages into one file"))
}

/// `reply` may be a result of Logs Insights, which has `rows` rows.
pub fn missing_rows(reply: &Value, rows: usize) -> Option<String> {
    const UNFINISHED: [&str; 6] = ["Scheduled", "Running", "Failed", "Cancelled", "Timeout", "Unknown"];
    if let Some(status) = reply["status"].as_str().filter(|status| UNFINISHED.contains(status)) {
        return Some(format!("partial: the status of its query is {status}; fetch the result once it is Complete"));
    }
    let matched = reply["statistics"]["recordsMatched"].as_f64().filter(|&matched| matched > rows as f64)?;
    Some(format!(
        "partial: it has {rows} of the {matched} records that its query matched; use `aws logs filter-log-events`"
    ))
}
