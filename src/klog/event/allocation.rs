//! Cluster IPs given to a Service.
//!
//! ```text
//! "allocated clusterIPs" service="shop/cart" clusterIPs=map[IPv4:10.96.4.2 IPv6:fd00:96::4a]
//! "allocated clusterIPs" service="shop/cart" clusterIPs={"IPv4":"10.96.4.2"}
//! ```

use crate::klog::json::Object;
use crate::klog::record::Record;

const MESSAGE: &str = "allocated clusterIPs";
pub const MARKERS: &[&str] = &[MESSAGE];

#[derive(Debug)]
pub struct Allocation<'a> {
    pub namespace: Option<&'a str>,
    pub service: Option<&'a str>,
    pub family: &'a str,
    pub ip: &'a str,
}

/// Calls `visit` with each address that `record` allocates.
pub fn each(record: &Record<'_>, mut visit: impl FnMut(Allocation<'_>)) {
    // Until 1.28 a logger's name is a prefix of the message.
    if !record.message().strip_suffix(MESSAGE).is_some_and(|logger| logger.is_empty() || logger.ends_with(": ")) {
        return;
    }
    let (mut reference, mut addresses) = (None, None);
    record.each_attr(|key, value| match key {
        "service" => reference = Some(value.text()),
        "clusterIPs" => addresses = Some(value.text()),
        _ => {}
    });
    let Some(addresses) = addresses else { return };
    let reference = reference.as_deref().unwrap_or_default();
    let object = reference.starts_with('{').then(|| Object::parse(reference)).flatten();
    let names = object.map(|object| (object.text("namespace"), object.text("name")));
    let (namespace, service) = match (&names, reference.split_once('/')) {
        (Some((namespace, name)), _) => (namespace.as_deref(), name.as_deref()),
        (None, Some((namespace, name))) => (Some(namespace), Some(name)),
        (None, None) => (None, Some(reference).filter(|name| !name.is_empty())),
    };
    let entries = addresses.strip_prefix("map").unwrap_or(&addresses).split([' ', ',']);
    for (family, ip) in entries.filter_map(|entry| entry.split_once(':')) {
        // The last address closes with a bracket; one that was cut off is not reported.
        let whole = ip.ends_with(['"', ']', '}']) || addresses.ends_with(']');
        let (family, ip) = (family.trim_matches(['[', '{', '"']), ip.trim_matches([']', '}', '"']));
        if whole && matches!(family, "IPv4" | "IPv6") && !ip.is_empty() {
            visit(Allocation { namespace, service, family, ip });
        }
    }
}
