//! Finds what needs no key: addresses, hosts, e-mail addresses, cloud accounts, ARNs and tokens.

use std::net::{Ipv4Addr, Ipv6Addr};

use super::urls::is_cloud_scope;
use super::values::{BARE_BYTES_MAX, bare};
use super::{Finder, What, is_token_byte, leading};
use crate::redact::kind::Certainty::{Likely, Sure};
use crate::redact::kind::{Kind, Removal};
use crate::redact::vocabulary::{humps, is_everyday, is_foreign, is_hexadecimal, is_version};

const TOP_DOMAINS: [&str; 20] = [
    "com",
    "net",
    "org",
    "io",
    "edu",
    "gov",
    "biz",
    "dev",
    "app",
    "cloud",
    "tech",
    "internal",
    "local",
    "localdomain",
    "lan",
    "corp",
    "intra",
    "svc",
    "example",
    "test",
];
/// The endings of the names of files, which are not those of hosts.
#[rustfmt::skip]
const EXTENSIONS: &[&str] = &[
    "go", "sh", "py", "md", "so", "rs", "gz", "xz", "db", "js", "pb", "id", "ip", "rc", "ko", "log", "txt", "json",
    "yaml", "yml", "conf", "crt", "key", "pem", "pub", "sock", "service", "slice", "scope", "mount", "tmp", "lock",
    "wal", "snap",
];
/// How the tokens and keys of well-known issuers start.
const TOKEN_PREFIXES: [&str; 14] = [
    "eyJ",
    "AKIA",
    "ASIA",
    "AIza",
    "ya29.",
    "ghp_",
    "gho_",
    "ghs_",
    "github_pat_",
    "glpat-",
    "xox",
    "hvs.",
    "k8s-aws-v1.",
    "sk_live_",
];
const TOKEN_BYTES_MIN: usize = 16;
/// Random base64 of this length is a key or a token, whoever issued it.
const RANDOM_BYTES_MIN: usize = 28;
const CLOUD_ID_PREFIXES: [&str; 7] = ["i-", "vol-", "sg-", "subnet-", "vpc-", "eni-", "ami-"];
/// Twelve digits after one of these words are a quantity, and not an account.
const QUANTITIES: [&str; 10] =
    ["size", "bytes", "version", "rev", "limit", "index", "capacity", "quota", "rv", "memory"];

impl<'a> Finder<'a> {
    /// Handles a token that has a telling shape. Returns where to go on if it was removed.
    pub(super) fn shape(&mut self, token: &'a str) -> Option<usize> {
        let rest = self.after(token);
        match rest.as_bytes().first() {
            Some(b':') if token == "system" => {
                let name = bare(&self.text[self.range(token).start..]).split('/').next()?;
                self.name(name, Kind::User, Likely);
                return Some(self.range(name).end);
            }
            Some(b'(') if token == "tcp" => self.name(bare(&rest[1..]), Kind::Host, Likely),
            Some(b':') => self.before_colon(token, &rest[1..]),
            Some(b'@') => self.before_at_sign(token, &rest[1..]),
            Some(b'~') if token == "sha256" => return self.remove(bare(&rest[1..]), Removal::Secret),
            Some(b' ') if token == "-----BEGIN" => return self.pem(token),
            Some(b'\\') if token == "Users" => self.name(bare(&rest[1..]), Kind::User, Likely),
            _ => {}
        }
        let token = token.trim_end_matches('.');
        if token.len() >= TOKEN_BYTES_MIN && is_credential(token) {
            let is_encoded = |byte| is_token_byte(byte) || b"+/=".contains(&byte);
            return self
                .remove(leading(&self.text[self.range(token).start..], usize::MAX, is_encoded), Removal::Secret);
        }
        if let Some(encoded) = self.random_base64(token) {
            return self.remove(encoded, Removal::Secret);
        }
        let (mut has_dot, mut digits) = (false, 0);
        token.bytes().for_each(|byte| {
            (has_dot, digits) = (has_dot | (byte == b'.'), digits + usize::from(byte.is_ascii_digit()))
        });
        if digits >= 4 {
            self.numbered(token, has_dot);
        }
        if has_dot && digits + 3 < token.len() && !token.ends_with(".go") {
            self.hosts(token);
        } else if let Some(rest) = rest.strip_prefix('/') {
            self.relative_path(token, bare(rest));
        } else if digits > 0 && is_numbered_name(token) {
            self.name(token, Kind::Object, Likely);
        }
        None
    }

    fn before_colon(&mut self, token: &'a str, rest: &'a str) {
        let whole = &self.text[self.range(token).start..];
        match token {
            "arn" => {
                self.arn(leading(whole, 4 * BARE_BYTES_MAX, |byte| is_token_byte(byte) || b":/@+=".contains(&byte)))
            }

            _ if token.len() <= 4 && token.bytes().all(|byte| byte.is_ascii_hexdigit()) => self.colon_address(whole),
            _ => {}
        }
        // MySQL's `user:password@tcp(host)`.
        let password = leading(rest, 64, |byte| !b" \"@:".contains(&byte));
        if rest[password.len()..].starts_with("@tcp(") {
            self.name(token, Kind::User, Sure);
            self.remove_whole(password, Removal::Secret);
        }
    }

    fn before_at_sign(&mut self, token: &'a str, rest: &'a str) {
        let domain = leading(rest, BARE_BYTES_MAX, is_token_byte).trim_end_matches('.');
        let Some(earlier) = self.before(token).strip_suffix(['+', '\'']) else { return self.email(token, domain) };
        let length = earlier.bytes().rev().take_while(|&byte| is_token_byte(byte)).count();
        let start = if length == 0 { self.range(token).start } else { earlier.len() - length };
        self.email(&self.text[start..self.range(token).end], domain);
    }

    fn email(&mut self, user: &'a str, domain: &'a str) {
        let address = &self.text[self.range(user).start..self.range(domain).end];
        if is_email(address) {
            self.name(address, Kind::Email, Sure);
        } else if is_foreign(user) && !domain.starts_with("sha256") && !domain.starts_with('v') {
            self.name(user, Kind::User, Likely);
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

    /// A token with several digits: an address, an account or the id of something in a cloud.
    pub(super) fn numbered(&mut self, token: &'a str, has_dot: bool) {
        let is_cloud_id =
            |prefix: &&str| token.strip_prefix(prefix).is_some_and(|id| id.len() >= 8 && is_hexadecimal(id));
        if CLOUD_ID_PREFIXES.iter().any(is_cloud_id) || token.starts_with("ip-") {
            self.name(token, Kind::Host, Likely);
        }
        let is_uuid = token.len() >= 36 && token.bytes().filter(|&byte| byte == b'-').count() >= 4;
        if !has_dot
            && (token.len() < 12 || is_uuid && token.split('-').all(|part| part.len() < 13 && is_hexadecimal(part)))
        {
            return;
        }
        for run in token.split(|next: char| !next.is_ascii_digit() && next != '.').filter(|run| run.len() >= 7) {
            let run = run.trim_matches('.');
            let first = run.split('.').next().unwrap_or(run);
            let end = run.match_indices('.').nth(3).map_or(run.len(), |(at, _)| at);
            match run[..end].parse::<Ipv4Addr>() {
                Ok(address) if is_telling(address) && !self.before(run).ends_with(" v") => {
                    self.note(&run[..end], What::Name(Kind::Address, Sure));
                }
                _ if run.len() == 12 && first.len() == 12 && self.is_account(run) => {
                    self.note(run, What::Name(Kind::Account, Sure));
                }
                _ => {}
            }
        }
    }

    fn is_account(&self, digits: &'a str) -> bool {
        let before = self.before(digits);
        let key = before[before.floor_char_boundary(before.len().saturating_sub(24))..].to_ascii_lowercase();
        let key = key.trim_end_matches(|last: char| !last.is_alphanumeric());
        let is_fraction = before.strip_suffix('.').is_some_and(|whole| whole.ends_with(char::is_numeric));
        let ends_uuid =
            before.len() >= 24 && [1, 6, 11, 16].iter().all(|back| before.as_bytes()[before.len() - back] == b'-');
        let is_joined =
            before.ends_with(char::is_alphanumeric) || self.after(digits).starts_with(char::is_alphanumeric);
        !(is_fraction || ends_uuid || is_joined || QUANTITIES.iter().any(|word| key.ends_with(word)))
    }

    /// The hosts and API groups in a token that has a dot, and the path after one.
    fn hosts(&mut self, token: &'a str) {
        for part in token.split('_').map(|part| part.trim_start_matches(['-', '.'])) {
            let host =
                part.rsplit_once('.').filter(|(_, last)| EXTENSIONS.contains(last)).map_or(part, |(host, _)| host);
            let rest = self.after(host);
            let version =
                rest.strip_prefix(['/', ' ']).map(|rest| leading(rest, 16, |byte| byte.is_ascii_alphanumeric()));
            if !is_domain(host) || rest.starts_with(['(', '{']) {
                continue;
            }
            self.name(host, if version.is_some_and(is_version) { Kind::ApiGroup } else { Kind::Host }, Likely);
            // These are followed by the path of a Go package.
            let is_source = matches!(host, "k8s.io" | "sigs.k8s.io" | "go.etcd.io") || host.ends_with("golang.org");
            if rest.starts_with('/') && !is_source {
                self.path(self.range(rest).start);
            }
        }
    }

    /// `NAMESPACE/NAME` in a sentence, or a path with no slash before it.
    fn relative_path(&mut self, first: &'a str, second: &'a str) {
        if (second.contains('/') || is_cloud_scope(first)) && !self.before(first).ends_with('/') {
            return self.path(self.range(first).start);
        }
        let is_lower = |text: &str| !text.contains(|next: char| next.is_uppercase() || next == '/' || next == '_');
        let is_pair =
            is_lower(first) && is_lower(second) && !second.contains(".go") && !self.before(first).ends_with('/');
        if is_pair
            && (is_foreign(second) || second.contains('-') && !is_everyday(second))
            && first.starts_with(char::is_alphabetic)
        {
            self.name(first, Kind::Namespace, Likely);
            self.foreign_parts(second, Kind::Object);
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

    /// Removes a key or a certificate, with both of its markers.
    fn pem(&mut self, begin: &'a str) -> Option<usize> {
        let block = &self.text[self.range(begin).start..];
        let end = block.find("-----END").map(|at| at + "-----END".len());
        let end = end.and_then(|end| Some(end + block[end..].find("-----")? + "-----".len()));
        self.remove(&block[..end.unwrap_or(block.len())], Removal::Secret)
    }

    /// The base64 that starts with `token`, if it is long and changes case as no words do.
    fn random_base64(&self, token: &'a str) -> Option<&'a str> {
        let rest = self.after(token);
        let goes_on = rest.starts_with(['+', '/']) && !self.before(token).ends_with(['+', '/']);
        if token.len() < RANDOM_BYTES_MIN && !goes_on || token.contains('.') {
            return None;
        }
        let is_encoded = |byte: u8| byte.is_ascii_alphanumeric() || b"+/-_".contains(&byte);
        let run = leading(&self.text[self.range(token).start..], 200, is_encoded);
        let is_random =
            run.len() >= RANDOM_BYTES_MIN && humps(run).count() * 6 > run.len() && run.contains(char::is_numeric);
        let whole =
            || leading(&self.text[self.range(token).start..], usize::MAX, |byte| is_encoded(byte) || byte == b'=');
        (is_random && is_foreign(run)).then(whole)
    }
}

/// Whether an address says anything about a network, which loopback and a netmask do not.
fn is_telling(address: Ipv4Addr) -> bool {
    address != Ipv4Addr::LOCALHOST && !matches!(address.octets()[0], 0 | 255)
}

/// `acme-db-0`, as opposed to a word, a flag or an id.
fn is_numbered_name(token: &str) -> bool {
    token.contains('-')
        && !token.starts_with('-')
        && !token.contains(|next: char| next.is_uppercase() || next == '_')
        && is_foreign(token)
}

fn is_credential(token: &str) -> bool {
    let is_code = |text: &str| text.bytes().all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit());
    let is_bootstrap_token = || {
        token.split_once('.').is_some_and(|(id, secret)| {
            let is_event = is_hexadecimal(secret) && secret.starts_with('1') && !id.contains(char::is_numeric);
            id.len() == 6 && is_code(id) && is_code(secret) && secret.contains(char::is_numeric) && !is_event
        })
    };
    TOKEN_PREFIXES.iter().any(|prefix| token.starts_with(prefix)) || token.len() == 23 && is_bootstrap_token()
}

pub fn is_domain(text: &str) -> bool {
    let Some((front, last)) = text.rsplit_once('.').filter(|(front, _)| !front.is_empty()) else { return false };
    let could_be = || {
        let is_lower = !text.contains(char::is_uppercase) && last.bytes().all(|byte| byte.is_ascii_lowercase());
        is_lower
            && (last.len() == 2 || last.len() > 2 && front.contains('.'))
            && !EXTENSIONS.contains(&last)
            && is_foreign(text)
    };
    TOP_DOMAINS.contains(&last) || last == "COM" || could_be()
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
