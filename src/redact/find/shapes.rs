//! Finds the names that need no key: addresses, ARNs, API groups, Services and Kubernetes' own users.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::values::{BARE_BYTES_MAX, bare};
use super::{Finder, What, is_token_byte, leading};
use crate::redact::kind::Certainty::{Likely, Possible, Sure};
use crate::redact::kind::Kind;
use crate::redact::vocabulary::{is_domain, is_id, is_version};

impl<'a> Finder<'a> {
    /// Handles a token that has a telling shape. Returns where to go on if more than the token was read.
    pub(super) fn shape(&mut self, token: &'a str) -> Option<usize> {
        let (rest, whole) = (self.after(token), &self.text[self.range(token).start..]);
        match (token, rest.as_bytes().first()) {
            ("system", Some(b':')) => {
                let name = bare(whole).split('/').next()?;
                self.name(name, Kind::User, Likely);
                return Some(self.range(name).end);
            }
            ("arn", Some(b':')) => {
                self.arn(leading(whole, 4 * BARE_BYTES_MAX, |byte| is_token_byte(byte) || b":/@+=".contains(&byte)))
            }
            (_, Some(b':')) if token.len() <= 4 && token.bytes().all(|byte| byte.is_ascii_hexdigit()) => {
                self.colon_address(whole)
            }
            // The kubelet's `POD_NAMESPACE(UID)`.
            (_, Some(b'('))
                if let Some((pod, namespace)) = token.split_once('_')
                    && is_id(bare(&rest[1..])) =>
            {
                self.name(pod, Kind::Object, Sure);
                self.name(namespace, Kind::Namespace, Sure);
                self.note(bare(&rest[1..]), What::Name(Kind::Id, Sure));
            }
            (_, Some(b'/'))
                if !token.contains('.') && !self.before(token).ends_with('/') && !bare(&rest[1..]).contains('/') =>
            {
                self.name(token, Kind::Namespace, Possible);
            }
            _ => {}
        }
        let token = token.trim_end_matches('.');
        if token.contains('.') {
            self.addresses(token);
            self.dotted(token);
        }
        None
    }

    /// `GROUP/VERSION`, `VERSION.GROUP` and `SERVICE.NAMESPACE.svc`.
    fn dotted(&mut self, token: &'a str) {
        let version = self
            .after(token)
            .strip_prefix(['/', ' '])
            .map(|rest| leading(rest, 16, |byte| byte.is_ascii_alphanumeric()));
        if !is_domain(token) {
        } else if version.is_some_and(is_version) {
            self.name(token, Kind::ApiGroup, Likely);
        } else if token.contains(".svc") || token.split('.').next().is_some_and(is_version) {
            self.name(token, Kind::Host, Likely);
        }
    }

    /// A URL's `://`, or an address that starts with `::`.
    pub(super) fn colon(&mut self, at: usize) -> Option<usize> {
        let rest = &self.text[at..];
        if let Some(url) = rest.strip_prefix("://") {
            return self.url(url);
        }
        if rest.starts_with("::") && !self.text[..at].ends_with(|last: char| last.is_ascii_hexdigit()) {
            self.colon_address(rest);
        }
        None
    }

    /// An IPv6 address, perhaps with a port after it, or a hardware address.
    fn colon_address(&mut self, text: &'a str) {
        let run = leading(text, 46, |byte| byte.is_ascii_hexdigit() || byte == b':');
        let colons = run.bytes().filter(|&byte| byte == b':').count();
        let is_inside = || self.found.last().is_some_and(|last| last.range.end > self.range(run).start);
        // In `::ffff:10.0.0.1` the IPv4 address is found by itself.
        let goes_on = matches!(text.as_bytes()[run.len()..], [b'.', b'0'..=b'9', ..] | [b'a'..=b'z', ..]);
        if colons < 5 && !run.contains("::") || goes_on || !run.contains(char::is_numeric) {
            return;
        }
        let is_hardware = |text: &str| text.len() == 17 && text.split(':').all(|pair| pair.len() == 2);
        let is_private = |text: &&str| match text.parse::<Ipv6Addr>() {
            Ok(address) => !address.is_loopback() && !address.is_unspecified(),
            Err(_) => is_hardware(text),
        };
        let candidates = [run, run.trim_end_matches(':'), run.rsplit_once(':').map_or(run, |(host, _)| host)];
        let is_tail = self.before(run).ends_with(':') && is_inside();
        if let Some(address) = candidates.into_iter().find(is_private).filter(|_| !is_tail) {
            self.note(address, What::Name(Kind::Address, Sure));
        }
    }

    /// The IPv4 addresses in a token.
    pub(super) fn addresses(&mut self, token: &'a str) {
        for run in token.split(|next: char| !next.is_ascii_digit() && next != '.').filter(|run| run.len() >= 7) {
            let run = run.trim_matches('.');
            let address = &run[..run.match_indices('.').nth(3).map_or(run.len(), |(at, _)| at)];
            if address.parse().is_ok_and(is_telling) && !self.before(run).ends_with(" v") {
                self.note(address, What::Name(Kind::Address, Sure));
            }
        }
    }

    /// `arn:PARTITION:SERVICE:REGION:ACCOUNT:TYPE/NAME/...`.
    fn arn(&mut self, arn: &'a str) {
        let mut fields = arn.trim_end_matches([':', '.']).splitn(6, ':').skip(4);
        let (Some(account), Some(resource)) = (fields.next(), fields.next()) else { return };
        if account != "aws" {
            self.note(account, What::Name(Kind::Account, Sure));
        }
        let has_type = resource.contains(['/', ':']) || resource == "root";
        for name in resource.split(['/', ':']).skip(usize::from(has_type && !account.is_empty())) {
            self.name(name, if is_email(name) { Kind::Email } else { Kind::User }, Sure);
        }
    }
}

/// Whether an address says anything about a network, which loopback and a netmask do not.
fn is_telling(address: Ipv4Addr) -> bool {
    address != Ipv4Addr::LOCALHOST && !matches!(address.octets()[0], 0 | 255)
}

pub fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(user, domain)| {
        let top = domain.rsplit_once('.').map_or("", |(_, top)| top);
        !user.is_empty()
            && user.bytes().all(|byte| is_token_byte(byte) || b"+'".contains(&byte))
            && domain.bytes().all(is_token_byte)
            && top.len() >= 2
            && top.chars().all(char::is_alphabetic)
            && top != "service"
    })
}
