//! Name resolution that hands the connector only addresses that the guard has judged.

use std::error::Error;
use std::net::{IpAddr, SocketAddr};

use dns_lookup::LookupErrorKind;
use futures::future::BoxFuture;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};

use super::Guard;

type Found = Result<Vec<IpAddr>, Box<dyn Error + Send + Sync>>;
type Lookup = fn(String) -> BoxFuture<'static, Found>;

#[derive(Debug, thiserror::Error)]
#[error("the name does not exist")]
pub struct NoSuchName;

fn look_up(name: &str) -> Found {
    // Other systems say the same of every name while they are offline.
    let is_definite = cfg!(target_os = "linux");
    match dns_lookup::lookup_host(name) {
        Ok(addresses) => Ok(addresses.collect()),
        Err(error) => match error.kind() {
            LookupErrorKind::NoName | LookupErrorKind::NoData if is_definite => {
                Err(NoSuchName.into())
            }
            _ => Err(std::io::Error::from(error).into()),
        },
    }
}

#[derive(Clone)]
pub struct Resolver {
    guard: Guard,
    /// The proxy's own name may be private.
    proxy_host: Option<String>,
    lookup: Lookup,
}

impl Resolver {
    pub fn system(guard: Guard, proxy_host: Option<String>) -> Self {
        let lookup: Lookup =
            |name| Box::pin(async { tokio::task::spawn_blocking(move || look_up(&name)).await? });
        Self { guard, proxy_host, lookup }
    }

    pub async fn addresses(&self, name: &str) -> Found {
        let addresses = (self.lookup)(name.to_owned()).await?;
        if self.proxy_host.as_deref() != Some(name) {
            self.guard.check_resolved(name, &addresses)?;
        }
        Ok(addresses)
    }
}

impl Resolve for Resolver {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.clone();
        Box::pin(async move {
            let addresses = resolver.addresses(name.as_str()).await?;
            Ok(Box::new(addresses.into_iter().map(|ip| SocketAddr::new(ip, 0))) as Addrs)
        })
    }
}

#[cfg(test)]
mod tests {
    use super::super::{Client, Error, Refusal, Request, Settings};
    use super::*;

    /// The name leads to a listener of this test, so a faulty guard reaches nothing else.
    #[tokio::test]
    async fn a_public_name_for_a_private_address_is_never_dialled() {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let port = listener.local_addr().unwrap().port();
        let url: url::Url = format!("https://rebound.example.com:{port}/").parse().unwrap();

        for proxy in [None, Some(format!("http://127.0.0.1:{port}").parse().unwrap())] {
            let resolver = Resolver {
                lookup: |_| Box::pin(async { Ok(vec![[127, 0, 0, 1].into()]) }),
                ..Resolver::system(Guard::default(), None)
            };
            let settings = Settings { proxy, ..Settings::default() };
            let client = Client::with_resolver(settings, resolver).unwrap();
            let error = client.send(Request::get(url.clone())).await.err();
            let refusal = Refusal::Private("rebound.example.com".to_owned());
            assert_eq!(error, Some(Error::Refused(refusal)));
            assert!(listener.accept().is_err(), "a connection was made");
        }
    }
}
