//! Stand-ins for addresses, from ranges that are reserved and never routed.
//!
//! IPv4 addresses of one /24 stay in one, in the same order and with as many digits in their last
//! part. So a reader still sees which are neighbours, and the diagnosis picks the same ones.

use std::collections::{HashMap, HashSet};
use std::net::{Ipv4Addr, Ipv6Addr};

use super::entry::Entry;
use super::kind::Kind;
use crate::error::{Error, Result};

/// Each part of a network's stand-in has three digits, so that they sort as text and as numbers alike.
const PART_VALUES: usize = 156;
const FIRST_NETWORK: usize = 240;
const NETWORKS_MAX: usize = (255 - FIRST_NETWORK) * PART_VALUES * PART_VALUES;
/// The prefix that RFC 9637 sets aside for documentation.
const IPV6_PREFIX: u128 = 0x3fff << 112;

type Network = [u8; 3];

#[derive(Default)]
pub struct Addresses {
    networks: HashMap<Network, Network>,
    /// The networks that are real or already stand-ins.
    taken_networks: HashSet<Network>,
    next_network: usize,
    taken: HashSet<Ipv4Addr>,
    /// Each spelling of an IPv6 address gets the same stand-in.
    ipv6: HashMap<Ipv6Addr, Box<str>>,
    /// How many IPv6 and hardware addresses have stand-ins.
    others: u32,
}

impl Addresses {
    pub fn after(entries: &[Entry]) -> Self {
        let mut addresses = Self::default();
        for entry in entries.iter().filter(|entry| entry.kind == Kind::Address) {
            if let (Ok(real), Ok(stand_in)) = (entry.name.parse(), entry.stand_in.parse()) {
                addresses.networks.insert(network(real), network(stand_in));
                addresses.taken_networks.extend([network(real), network(stand_in)]);
                addresses.taken.insert(stand_in);
            } else {
                addresses.ipv6.extend(entry.name.parse().map(|real| (real, entry.stand_in.clone())));
                addresses.others += 1;
            }
        }
        addresses
    }

    pub fn assign(mut self, mut names: Vec<Box<str>>) -> Result<Vec<Entry>> {
        names.sort_unstable();
        self.taken_networks.extend(names.iter().filter_map(|name| name.parse().ok()).map(network));
        let entry = |name: Box<str>| {
            let stand_in = match name.parse() {
                Ok(real) => self.ipv4(real)?.to_string().into(),
                Err(_) => self.other(&name),
            };
            Ok(Entry { kind: Kind::Address, name, stand_in })
        };
        names.into_iter().map(entry).collect()
    }

    fn ipv4(&mut self, real: Ipv4Addr) -> Result<Ipv4Addr> {
        let [a, b, c] = match self.networks.get(&network(real)) {
            Some(known) => *known,
            None => self.new_network()?,
        };
        self.networks.insert(network(real), [a, b, c]);
        let hosts = match real.octets()[3] {
            0 => 0..=0,
            1..10 => 1..=9,
            10..100 => 10..=99,
            100.. => 100..=255,
        };
        let free = hosts.map(|host| Ipv4Addr::new(a, b, c, host)).find(|&address| self.taken.insert(address));
        free.ok_or_else(|| Error::new(format!("the map leaves no stand-in for {real}; was it edited?")))
    }

    fn new_network(&mut self) -> Result<Network> {
        while self.next_network < NETWORKS_MAX {
            let (rest, last) = (self.next_network / PART_VALUES, self.next_network % PART_VALUES);
            let network =
                [FIRST_NETWORK + rest / PART_VALUES, 100 + rest % PART_VALUES, 100 + last].map(|part| part as u8);
            self.next_network += 1;
            if self.taken_networks.insert(network) {
                return Ok(network);
            }
        }
        Err(Error::new(format!("the logs hold more than the limit of {NETWORKS_MAX} networks, so nothing was written")))
    }

    fn other(&mut self, name: &str) -> Box<str> {
        self.others += 1;
        let [_, a, b, c] = self.others.to_be_bytes();
        let stand_in = || Ipv6Addr::from(IPV6_PREFIX + u128::from(self.others)).to_string().into();
        match name.parse() {
            Ok(real) => self.ipv6.entry(real).or_insert_with(stand_in).clone(),
            Err(_) => format!("02:00:00:{a:02x}:{b:02x}:{c:02x}").into(),
        }
    }
}

fn network(address: Ipv4Addr) -> Network {
    let [a, b, c, _] = address.octets();
    [a, b, c]
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stand_ins(entries: &[Entry]) -> Vec<&str> {
        entries.iter().map(|entry| &*entry.stand_in).collect()
    }

    #[test]
    fn neighbours_stay_neighbours_also_in_a_later_redaction() {
        let names = ["10.0.0.17", "10.0.0.42", "10.0.0.7", "10.9.0.200", "fd00:0::1", "fd00::1"];
        let first = Addresses::default().assign(names.map(Box::from).into()).unwrap();
        assert_eq!(
            stand_ins(&first),
            ["240.100.100.10", "240.100.100.11", "240.100.100.1", "240.100.101.100", "3fff::1", "3fff::1"]
        );
        let later =
            Addresses::after(&first).assign(["10.0.0.11", "10.1.1.1", "fd00::2"].map(Box::from).into()).unwrap();
        assert_eq!(stand_ins(&later), ["240.100.100.12", "240.100.102.1", "3fff::3"]);
    }
}
