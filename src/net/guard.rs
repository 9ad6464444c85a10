//! Which URLs and addresses may be contacted. Pure, so that testing it sends nothing.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use url::{Host, Url};

/// IPv4 ranges that are not globally reachable, from the IANA special-purpose registry.
const SPECIAL_V4: [([u8; 4], u32); 15] = [
    ([0, 0, 0, 0], 8),
    ([10, 0, 0, 0], 8),
    ([100, 64, 0, 0], 10),
    ([127, 0, 0, 0], 8),
    ([169, 254, 0, 0], 16),
    ([172, 16, 0, 0], 12),
    ([192, 0, 0, 0], 24),
    ([192, 0, 2, 0], 24),
    ([192, 88, 99, 0], 24),
    ([192, 168, 0, 0], 16),
    ([198, 18, 0, 0], 15),
    ([198, 51, 100, 0], 24),
    ([203, 0, 113, 0], 24),
    ([224, 0, 0, 0], 3),
    // Azure's host agent answers here, on an address that looks public.
    ([168, 63, 129, 16], 32),
];

/// Names that only ever lead to the local machine or network.
const LOCAL_SUFFIXES: [&str; 4] = [".localhost", ".local", ".internal", ".home.arpa"];

/// Why something may not be contacted.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error("`{0}` is a private or reserved address; to allow it, pass `--allow-host {0}`")]
    Private(String),
    #[error("`{0}` is addressed over plain HTTP; to allow it, pass `--allow-host {0}`")]
    PlainHttp(String),
    #[error("`{0}:` is not HTTPS")]
    Scheme(String),
    #[error("it holds a user name or password")]
    Credentials,
    #[error("it is not an absolute URL")]
    Malformed,
    #[error("it holds a space, or more than one link")]
    Several,
}

/// Permits public HTTPS, and whatever the user allowed by name.
#[derive(Clone, Debug, Default)]
pub struct Guard {
    allowed: Vec<Host>,
}

impl Guard {
    pub fn allowing(allowed: Vec<Host>) -> Self {
        Self { allowed }
    }

    pub fn allows(&self, url: &Url) -> bool {
        (url.host()).is_some_and(|host| self.allowed.iter().any(|allowed| *allowed == host))
    }

    pub fn parse(&self, url: &str) -> Result<Url, Refusal> {
        if crate::links::holds_several(url) {
            return Err(Refusal::Several);
        }
        let url = Url::parse(url).map_err(|_| Refusal::Malformed)?;
        self.check(&url)?;
        Ok(url)
    }

    /// Judges a URL by its text. A name must also pass [`Self::check_resolved`] when dialled.
    pub fn check(&self, url: &Url) -> Result<(), Refusal> {
        let ("https" | "http", Some(host)) = (url.scheme(), url.host()) else {
            return Err(Refusal::Scheme(url.scheme().to_owned()));
        };
        if !url.username().is_empty() || url.password().is_some() {
            return Err(Refusal::Credentials);
        }
        let public = match host {
            Host::Ipv4(address) => is_public_v4(address),
            Host::Ipv6(address) => is_public_v6(address),
            Host::Domain(name) => {
                let name = name.trim_end_matches('.');
                name.contains('.') && !LOCAL_SUFFIXES.iter().any(|local| name.ends_with(local))
            }
        };
        match (self.allows(url), public, url.scheme()) {
            (true, ..) | (_, true, "https") => Ok(()),
            (_, true, _) => Err(Refusal::PlainHttp(host.to_string())),
            (_, false, _) => Err(Refusal::Private(host.to_string())),
        }
    }

    /// One private address among the answers refuses the name: it could be the one dialled.
    pub fn check_resolved(&self, name: &str, addresses: &[IpAddr]) -> Result<(), Refusal> {
        let is_public = |address: &IpAddr| match *address {
            IpAddr::V4(address) => is_public_v4(address),
            IpAddr::V6(address) => is_public_v6(address),
        };
        let allowed = self.allowed.iter().any(|host| *host == Host::Domain(name));
        if allowed || addresses.iter().all(is_public) {
            Ok(())
        } else {
            Err(Refusal::Private(name.to_owned()))
        }
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let network = |bits: u32, prefix: u32| bits >> (32 - prefix);
    SPECIAL_V4.iter().all(|&(start, prefix)| {
        network(address.to_bits(), prefix) != network(u32::from_be_bytes(start), prefix)
    })
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 is how an IPv6-only network reaches every IPv4 host.
        [0x64, 0xff9b, 0, 0, 0, 0, ..] => is_public_v4(Ipv4Addr::from(address.to_bits() as u32)),
        // Teredo and other protocol assignments, documentation, and 6to4.
        [0x2001, 0..0x200 | 0xdb8, ..] | [0x2002, ..] | [0x3fff, 0..0x1000, ..] => false,
        // All of global unicast, which leaves out mapped, local and multicast addresses.
        [first, ..] => (0x2000..0x4000).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_hosts_are_refused_however_they_are_spelled() {
        let hosts = "127.0.0.1 127.1 2130706433 0x7f.0.0.1 017700000001 ①②⑦.0.0.1 0 10.1.2.3 \
            172.31.255.255 192.168.0.1 169.254.169.254 100.64.0.1 100.127.255.255 198.19.0.1 \
            224.0.0.1 255.255.255.255 [::] [::1] [::ffff:10.0.0.1] [::10.0.0.1] [fe80::1] \
            [fd00:ec2::254] [64:ff9b::a9fe:a9fe] [64:ff9b:1::1] [2002:7f00:1::] [2001::1] \
            [ff02::1] localhost LOCALHOST. a.localhost intranet printer.local db.corp.internal";
        for host in hosts.split_whitespace() {
            let verdict = Guard::default().parse(&format!("https://{host}/mcp"));
            assert!(matches!(verdict, Err(Refusal::Private(_))), "{host}: {verdict:?}");
        }
    }

    #[test]
    fn public_hosts_pass() {
        let hosts = "mcp.example.com 172.32.0.1 100.128.0.1 [2600::1] [64:ff9b::ac20:1]";
        for host in hosts.split_whitespace() {
            assert!(Guard::default().parse(&format!("https://{host}/")).is_ok(), "{host}");
        }
    }

    #[test]
    fn an_allowance_covers_exactly_its_host() {
        let guard = Guard::allowing(vec![Host::parse("dev.example.com").unwrap()]);
        let refusal = |url| guard.parse(url).err();
        assert_eq!(refusal("http://dev.example.com:8080/"), None);
        assert_eq!(
            refusal("http://a.dev.example.com/"),
            Some(Refusal::PlainHttp("a.dev.example.com".into()))
        );
        assert_eq!(refusal("https://me:pw@dev.example.com/"), Some(Refusal::Credentials));
        assert_eq!(refusal("ftp://dev.example.com/"), Some(Refusal::Scheme("ftp".into())));
    }

    #[test]
    fn a_name_with_any_private_address_is_refused() {
        let addresses = ["172.32.0.1".parse().unwrap(), "10.0.0.1".parse().unwrap()];
        let guard = Guard::allowing(vec![Host::parse("dev.example.com").unwrap()]);
        assert!(guard.check_resolved("example.com", &addresses[..1]).is_ok());
        assert!(guard.check_resolved("example.com", &addresses).is_err());
        assert!(guard.check_resolved("dev.example.com", &addresses).is_ok());
    }
}
