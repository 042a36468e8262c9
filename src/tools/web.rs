//! The HTTP under the web tools, and the guard that keeps a model's requests on public addresses.
//!
//! **Invariant:** an address is checked before each request, and again as the connection's own
//! look-up, so a name cannot change its answer in between. Tested by
//! `a_fetch_never_reaches_loopback`.

use std::{
    io,
    net::{IpAddr, SocketAddr},
    sync::{Arc, OnceLock},
    time::Duration,
};

use reqwest::{
    Client, ClientBuilder, Response,
    dns::{Addrs, Name, Resolve, Resolving},
    redirect::Policy,
};
use url::{Host, Url};

use super::{Fault, Result, mend};
use crate::domain::Patterns;

/// For a whole download, with its redirects.
const TIME: Duration = Duration::from_secs(30);
const LARGEST_BODY: usize = 10 << 20;
const MOST_REDIRECTS: usize = 5;
const PROXY_VARIABLES: [&str; 3] = ["HTTPS_PROXY", "HTTP_PROXY", "ALL_PROXY"];

pub(super) struct Web {
    allow_hosts: Patterns,
    guarded: OnceLock<Client>,
    trusting: OnceLock<Client>,
}

pub(super) fn builder() -> ClientBuilder {
    let agent = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));
    Client::builder().user_agent(agent).redirect(Policy::none())
}

fn client(cell: &OnceLock<Client>, builder: impl FnOnce() -> ClientBuilder) -> Result<&Client> {
    if let Some(client) = cell.get() {
        return Ok(client);
    }
    let built = builder().build()?;
    Ok(cell.get_or_init(|| built))
}

impl Web {
    pub fn new(allow_hosts: &Patterns) -> Self {
        Self {
            allow_hosts: allow_hosts.clone(),
            guarded: OnceLock::new(),
            trusting: OnceLock::new(),
        }
    }

    /// For addresses that come from the config.
    pub fn trusting(&self) -> Result<&Client> {
        client(&self.trusting, builder)
    }

    /// Follows redirects, and gives the response at their end.
    pub async fn get(&self, mut url: Url) -> Result<Response> {
        let guard = || builder().dns_resolver(Arc::new(Guard::new(&self.allow_hosts)));
        for _ in 0..=MOST_REDIRECTS {
            self.check(&url).await?;
            let response = client(&self.guarded, guard)?.get(url.clone()).send().await?;
            let location = response.headers().get("location");
            let Some(location) = location.filter(|_| response.status().is_redirection()) else {
                return Ok(response);
            };
            url = url.join(&String::from_utf8_lossy(location.as_bytes())).or(mend(NOT_WEB))?;
        }
        mend(&format!("The page redirects more than {MOST_REDIRECTS} times."))
    }

    async fn check(&self, url: &Url) -> Result<()> {
        let (Some(host), Some(port), "http" | "https") =
            (url.host(), url.port_or_known_default(), url.scheme())
        else {
            return mend(NOT_WEB);
        };
        if [host.to_string(), format!("{host}:{port}")]
            .iter()
            .any(|name| self.allow_hosts.matches(name))
        {
            return Ok(());
        }
        let addresses = match host {
            Host::Ipv4(address) => vec![address.into()],
            Host::Ipv6(address) => vec![address.into()],
            Host::Domain(name) => look_up(name).await.or(mend("The host's name is unknown."))?,
        };
        if addresses.into_iter().all(is_public) {
            return Ok(());
        }
        Err(Fault::Forbidden(NOT_PUBLIC.into()))
    }
}

pub(super) const NOT_WEB: &str = "That is not a whole http:// or https:// address.";
const NOT_PUBLIC: &str = "That address is not public, and only public ones can be fetched.";

fn is_public(address: IpAddr) -> bool {
    let global = http_acl::HttpAcl::builder().ip_acl_default(true).build();
    let is_unicast = match address {
        IpAddr::V4(address) => !address.is_multicast(),
        // Only 2000::/3 is given out.
        IpAddr::V6(address) => address.segments()[0] >> 13 == 1,
    };
    is_unicast && global.is_ip_allowed(&address).is_allowed()
}

async fn look_up(name: &str) -> io::Result<Vec<IpAddr>> {
    Ok(tokio::net::lookup_host((name, 0)).await?.map(|found| found.ip()).collect())
}

/// It sees no ports, and no difference between a proxy and a target. [`Web::check`] sees both.
struct Guard {
    exempt: Patterns,
}

impl Guard {
    fn new(allow_hosts: &Patterns) -> Self {
        let hosts = allow_hosts.0.iter().filter_map(|entry| entry.split(':').next());
        let variables = PROXY_VARIABLES.iter().flat_map(|&name| [name.into(), name.to_lowercase()]);
        let proxies = variables.filter_map(|name: String| {
            let proxy = std::env::var(name).ok()?;
            let rest = proxy.split_once("://").map_or(proxy.as_str(), |(_, rest)| rest);
            Some(Url::parse(&format!("http://{rest}")).ok()?.host_str()?.to_owned())
        });
        Self { exempt: Patterns(hosts.map(str::to_owned).chain(proxies).collect()) }
    }
}

impl Resolve for Guard {
    fn resolve(&self, name: Name) -> Resolving {
        let is_exempt = self.exempt.matches(name.as_str());
        Box::pin(async move {
            let addresses = look_up(name.as_str()).await?;
            if !is_exempt && !addresses.iter().copied().all(is_public) {
                return Err(NOT_PUBLIC.into());
            }
            Ok(Box::new(addresses.into_iter().map(|ip| SocketAddr::new(ip, 0))) as Addrs)
        })
    }
}

/// It never repeats the address, which would then pass for one that a page had given.
impl From<reqwest::Error> for Fault {
    fn from(error: reqwest::Error) -> Self {
        let error = anyhow::Error::from(error.without_url());
        Self::Error(format!("The request failed: {}.", error.root_cause()))
    }
}

pub(super) async fn in_time<T>(download: impl Future<Output = Result<T>>) -> Result<T> {
    let late = |_| mend(&format!("The server took longer than {} seconds.", TIME.as_secs()));
    tokio::time::timeout(TIME, download).await.unwrap_or_else(late)
}

pub(super) async fn body(mut response: Response) -> Result<Vec<u8>> {
    if !response.status().is_success() {
        return mend(&format!("The server answered {}.", response.status()));
    }
    let (mut body, announced) = (Vec::new(), response.content_length().unwrap_or(0));
    while announced.max(body.len() as u64) <= LARGEST_BODY as u64 {
        match response.chunk().await? {
            Some(chunk) => body.extend(chunk),
            None => return Ok(body),
        }
    }
    mend(&format!("The response is larger than {} MB.", LARGEST_BODY >> 20))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_public_addresses_pass() {
        let public = |address: &str| is_public(address.parse().unwrap());
        let closed = "0.0.0.0 10.1.2.3 100.64.0.1 127.0.0.2 169.254.169.254 172.16.0.1 192.0.0.8 \
            192.168.1.1 198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 ::ffff:10.0.0.1 ::10.0.0.1 \
            64:ff9b::a00:1 2001::1 2001:db8::1 2002:a00:1:: fc00::1 fe80::1 fec0::1 ff02::1";
        assert_eq!(closed.split_whitespace().find(|address| public(address)), None);
        assert!(["1.1.1.1", "172.32.0.1", "2606:4700::1111"].into_iter().all(public));
    }

    #[tokio::test]
    async fn the_connections_own_look_up_is_checked_too() {
        let passes = async |allowed: &str| {
            let guard = Guard { exempt: Patterns(vec![allowed.into()]) };
            guard.resolve("localhost".parse().unwrap()).await.is_ok()
        };
        assert!(passes("localhost").await && !passes("example.org").await);
    }
}
