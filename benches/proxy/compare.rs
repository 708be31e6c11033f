//! One workload, on awars and on nginx in turn.

use std::net::SocketAddr;

use crate::load::{Cost, ROUNDS, load, median};
use crate::support::process::free_address;
use crate::support::proxy::address_after;
use crate::support::{Proxy, wire};
use crate::workload::{Content, Transport, Workload};
use crate::{differing, nginx};

pub fn compare(awars: &Proxy, origin: SocketAddr, workload: &Workload) {
    let (folder, is_page) = (&awars.folder, workload.content != Content::Asset);
    let _origin = match workload.content {
        Content::Differing => differing::start(folder, origin),
        content => nginx::origin(folder, origin, content),
    };
    let fields =
        ["Host: site.test", "User-Agent: Googlebot/2.1", &format!("Accept-Encoding: {}", workload.codings)];
    let panel = awars.get("/python/40.html", &fields).panel().expect("awars shows no panel");
    let (address, secure) = (free_address(), free_address());
    let peer = nginx::peer(folder, [address, secure], origin, workload.content, &panel);
    for target in folder.read(workload.targets).lines() {
        assert!(
            [awars.address, address]
                .iter()
                .all(|&proxy| wire::get(proxy, target, &fields).panel().is_some() == is_page),
            "{target}"
        );
    }
    let our_secure = address_after(&awars.process, "listening on https://");
    let (our_address, address) =
        if workload.transport != Transport::Plain { (our_secure, secure) } else { (awars.address, address) };
    let round = |seconds| {
        let panels = awars.metric("panels_total");
        let ours = load(folder, workload, &awars.process, our_address, seconds);
        assert!(
            !is_page || (awars.metric("panels_total") - panels) as f64 >= ours.requests * 0.999,
            "pages went without a panel"
        );
        // Debian's nginx has no Brotli, and so answers with gzip.
        [ours, load(folder, &Workload { codings: "gzip", ..*workload }, &peer, address, seconds)]
    };
    round(1);
    let rounds: Vec<[Cost; 2]> = (0..ROUNDS).map(|_| round(3)).collect();
    let both =
        |figure: fn(&Cost) -> f64| [0, 1].map(|side| median(rounds.iter().map(|round| figure(&round[side]))));
    let ([cpu, peer_cpu], [bytes, peer_bytes]) = (both(|cost| cost.microseconds), both(|cost| cost.bytes));
    let [p99, peer_p99] = both(|cost| cost.p99_milliseconds);
    let ratio = median(rounds.iter().map(|[ours, theirs]| ours.microseconds / theirs.microseconds));
    println!(
        "| {}: {} | {cpu:.1} / {peer_cpu:.1} | {ratio:.3} | {bytes:.0} / {peer_bytes:.0} | {p99:.1} / {peer_p99:.1} |",
        workload.name, workload.targets
    );
}
