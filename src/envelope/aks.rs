//! Rebuilds an audit event from a row of the `AKSAudit` table, which has a column for each member.

use super::dates::{Dates, rfc_3339};
use super::fields::{JsonWriter, first, get};
use crate::klog::json::Object;

pub fn audit_event(row: &Object<'_>, dates: &mut Dates) -> Option<String> {
    let mut time = |columns: &[&str]| rfc_3339(dates.parse(&first(row, columns)?)?);
    // In place of a large body, AKS stores the words `skipped-too-big-size-object`, which are not JSON.
    let event = JsonWriter::audit_event()
        .text("level", get(row, "Level"))
        .text("auditID", Some(get(row, "AuditId")?))
        .text("stage", get(row, "Stage"))
        .text("requestURI", Some(get(row, "RequestUri")?))
        .text("verb", get(row, "Verb"))
        .json("user", get(row, "User"))
        .json("impersonatedUser", get(row, "ImpersonatedUser"))
        .json("sourceIPs", get(row, "SourceIps"))
        .text("userAgent", get(row, "UserAgent"))
        .json("objectRef", get(row, "ObjectRef"))
        .json("responseStatus", get(row, "ResponseStatus"))
        .json("requestObject", get(row, "RequestObject"))
        .json("responseObject", get(row, "ResponseObject"))
        .text("requestReceivedTimestamp", time(&["RequestReceivedTime"]))
        .text("stageTimestamp", time(&["StageReceivedTime", "TimeGenerated"]))
        .json("annotations", get(row, "Annotations"));
    Some(event.finish())
}
