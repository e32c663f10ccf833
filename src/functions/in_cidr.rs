//! `in_cidr(ip, '10.96.0.0/12')`.

use std::net::IpAddr;
use std::sync::Arc;

use datafusion::arrow::array::{AsArray, BooleanArray};
use datafusion::arrow::datatypes::DataType;
use datafusion::common::{Result, exec_datafusion_err};
use ipnet::IpNet;

use super::Function;

pub static FUNCTION: Function = Function {
    name: "in_cidr",
    usage: "in_cidr(ip, cidr)",
    description: "Whether an IPv4 or IPv6 address lies in a range such as `10.96.0.0/12`; NULL if the text is not an address",
    arguments: || vec![DataType::Utf8View; 2],
    optional: 0,
    returns: DataType::Boolean,
    call: |arguments| {
        let pairs = arguments[0].as_string_view().iter().zip(arguments[1].as_string_view());
        Ok(Arc::new(
            pairs
                .map(|(ip, cidr)| cidr.map_or(Ok(None), |cidr| contains(cidr, ip)))
                .collect::<Result<BooleanArray>>()?,
        ))
    },
};

/// A bad address gives NULL, since it comes from the log. A bad range is an error, since the user typed it.
fn contains(cidr: &str, ip: Option<&str>) -> Result<Option<bool>> {
    let range: IpNet =
        cidr.parse().map_err(|_| exec_datafusion_err!("in_cidr: `{cidr}` is not a range such as 10.96.0.0/12"))?;
    Ok(ip.and_then(|ip| ip.parse::<IpAddr>().ok()).map(|ip| range.contains(&ip) || range.contains(&ip.to_canonical())))
}
