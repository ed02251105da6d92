//! Changes that cross.

use std::sync::Mutex;

use super::*;

fn at_once<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    let work = &work;
    std::thread::scope(|scope| {
        let threads = Vec::from_iter((0..count).map(|index| scope.spawn(move || work(index))));
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap())
            .collect()
    })
}

/// The registry, with `other` done just before the first request to `route` gets there.
fn interrupted(
    shop: &Shop,
    route: &'static str,
    other: impl FnOnce(&User) + Send + 'static,
) -> Site {
    let pending = Mutex::new(Some((shop.seller_via(&shop.server.url), other)));
    shop.behind(move |request, url| {
        if let Some((seller, other)) = pending.lock().unwrap().take_if(|_| request.target == route)
        {
            other(&seller);
        }
        request.forward(url)
    })
}

#[test]
fn a_licence_issued_during_a_publish_gets_that_release() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let (send, sold) = std::sync::mpsc::channel();
    let registry = interrupted(&shop, "/v1/publish", move |seller| {
        send.send(issue(seller, PAID, &[])).unwrap()
    });
    release(&shop.seller_via(&registry.url), PAID, "1.1.0", &[]).succeeds();
    buyer
        .run(&["install", &sold.try_recv().unwrap().link])
        .succeeds();
    assert_has(&buyer, "1.1.0");
}

#[test]
fn a_release_published_during_an_issue_reaches_that_licence() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let registry = interrupted(&shop, "/v1/licensing/commit", |seller| {
        drop(release(seller, PAID, "1.1.0", &[]).succeeds())
    });
    let sold = issue(&shop.seller_via(&registry.url), PAID, &[]);
    buyer.run(&["install", &sold.link]).succeeds();
    assert_has(&buyer, "1.1.0");
}

#[test]
fn an_owner_added_during_a_publish_can_serve_that_release() {
    let (shop, buyer) = (Shop::open("--licensed"), buyer());
    let bob = shop.server.user("bob");
    let key = new_key(&bob);
    let registry = interrupted(&shop, "/v1/publish", move |seller| {
        drop(
            seller
                .run(&["owner", "add", PAID, "--key", &key, "--role", "owner"])
                .succeeds(),
        )
    });
    release(&shop.seller_via(&registry.url), PAID, "1.1.0", &[]).succeeds();
    buyer
        .run(&["install", &issue(&bob, PAID, &[]).link])
        .succeeds();
    assert_has(&buyer, "1.1.0");
}

#[test]
fn a_lost_reply_issues_one_licence() {
    let shop = Shop::open("--licensed");
    let is_first = Mutex::new(true);
    let registry = shop.behind(move |request, url| {
        let response = request.forward(url);
        match request.target.ends_with("/commit") && std::mem::take(&mut *is_first.lock().unwrap())
        {
            true => Response::new(502, "Bad gateway"),
            false => response,
        }
    });
    let sold = issue(&shop.seller_via(&registry.url), PAID, &[]);
    assert_eq!(licenses(&shop.seller, &[PAID]).len(), 1);
    buyer().run(&["install", &sold.link]).succeeds();
}

#[test]
fn a_burst_of_orders_with_repeats_gives_each_one_licence() {
    let shop = Shop::open("--licensed");
    let sold = at_once(8, |index| shop.sell(&["--order", &(index % 4).to_string()]));
    assert_eq!(licenses(&shop.seller, &[PAID]).len(), 4);
    for (first, repeat) in sold.iter().zip(&sold[4..]) {
        assert!(first.code == repeat.code && !first.code.is_empty());
    }
}

#[test]
fn buyers_racing_for_the_last_seat_on_two_replicas_get_one() {
    let shop = Shop::open("--licensed");
    let (sold, replica) = (shop.sell(&["--seats", "1"]), shop.server.replica(&[]));
    let (urls, start) = (
        [shop.server.url.clone(), replica.url.clone()],
        std::sync::Barrier::new(4),
    );
    // All four ask for the key in the same instant.
    let registry = shop.behind(move |request, _| {
        let turn = request
            .target
            .ends_with("/key")
            .then(|| start.wait().is_leader());
        request.forward(&urls[usize::from(turn == Some(true))])
    });
    let link = sold.link.replace(&shop.server.url, &registry.url);
    let reports = at_once(4, |_| buyer().run(&["install", &link, "--json"]).json());
    let count = |field: &str, value: &str| {
        reports
            .iter()
            .filter(|report| report[field] == value)
            .count()
    };
    assert_eq!(
        (count("status", "ok"), count("reason", "no_seat_left")),
        (1, 3),
        "{reports:?}"
    );
}
