//! `http` cards.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};
use skillpkg_formats::package::card::{Card, Execution};
use skillpkg_tests::User;

use super::support::{Site, card, card_text, configure, reason, text_to_text};

fn keys(http: Value) -> Value {
    let mut keys = text_to_text();
    keys["execution"] = json!({"http": http});
    keys
}

fn posting(host: &str) -> Value {
    keys(json!({
        "url": format!("http://{host}/p/{{{{INPUT_text}}}}?q={{{{ INPUT_text }}}}"),
        "body": r#"{"quoted": "<{{INPUT_text}}>", "nested": {"bare": {{INPUT_text}}}}"#,
    }))
}

#[test]
fn only_the_users_own_config_or_option_grants_a_host() {
    let (user, site) = (User::new(), Site::answering("200 OK", "答"));
    let card = card(&user, "web", "", posting(&site.host));
    let run = |more: &[&str]| user.run(&[&["run", &card, "--text", "x"], more].concat());
    let line = format!("network_whitelist = [\"{}\"]", site.host);
    user.write("config.toml", &line);
    user.write(".skillpkg/config.toml", &line);
    run(&[]).exits(1).says(&line).says("config.toml");
    run(&["--allow-net", "127.0.0.1:1"]).exits(1).says(&line);
    assert!(site.requests().is_empty());

    assert_eq!(run(&["--allow-net", "127.0.0.1"]).succeeds().stdout, "答\n");
    configure(&user, &line);
    assert_eq!(run(&[]).succeeds().stdout, "答\n");
    assert_eq!(reason(run(&["--offline", "--json"])), "offline");
    assert_eq!(site.requests().len(), 2);
}

#[test]
fn a_redirect_needs_a_grant_too() {
    let (user, target) = (User::new(), Site::answering("200 OK", "there"));
    let site = Site::answering(
        &format!("302 Found\r\nlocation: http://{}/", target.host),
        "",
    );
    let card = card(&user, "web", "", posting(&site.host));
    let run = |hosts: &str| user.run(&["run", &card, "--text", "x", "--allow-net", hosts]);
    run(&site.host)
        .exits(1)
        .says(&format!("--allow-net {}", target.host));
    assert!(target.requests().is_empty());
    assert_eq!(
        run(&format!("{},{}", site.host, target.host))
            .succeeds()
            .stdout,
        "there\n"
    );
}

#[test]
fn headers_carry_granted_variables_and_no_line_break() {
    let user = User::new().with_env("API_KEY", "sesame");
    let site = Site::answering("503 Busy", "try later");
    let headers = json!({"X-Key": "{{ENV_API_KEY}}", "X-Text": "{{INPUT_text}}"});
    let mut keys = keys(json!({"url": format!("http://{}/", site.host), "headers": headers}));
    keys["env"] = json!(["API_KEY"]);
    let card = card(&user, "web", "", keys);
    let run =
        |more: &[&str]| user.run(&[&["run", &card, "--allow-net", &site.host], more].concat());
    run(&["--text", "x"]).exits(1).says("--allow-env API_KEY");
    run(&["--allow-env", "API_KEY", "--text", "a\r\nX-More: b"])
        .exits(2)
        .says("line break");
    assert!(site.requests().is_empty());
    run(&["--allow-env", "API_KEY", "--text", "文"])
        .exits(1)
        .says("503")
        .says("try later");
    assert!(site.requests()[0].contains("x-key: sesame\r\nx-text: 文\r\n"));
}

#[test]
fn a_silent_server_times_out() {
    let (user, silent) = (
        User::new(),
        std::net::TcpListener::bind("127.0.0.1:0").unwrap(),
    );
    let host = silent.local_addr().unwrap().to_string();
    let card = card(&user, "web", "", posting(&host));
    let arguments = [
        "run",
        &card,
        "--text=x",
        "--allow-net",
        &host,
        "--timeout=1",
        "--json",
    ];
    assert_eq!(reason(user.run(&arguments)), "timeout");
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn a_value_stays_a_value_wherever_it_lands(text in r#"[a./\\"@:?#&=%{}\n 文]{1,8}|\{\{INPUT_text\}\}|\.\."#) {
        let card = Card::parse(&card_text("web", "", posting("localhost:1")), "skill.json").unwrap();
        let Execution::Http(template) = &card.execution else { unreachable!() };
        let inputs = json!({"text": text}).as_object().unwrap().clone();
        let Ok(request) = template.fill(&inputs, &Default::default()) else {
            prop_assert!(text == "." || text == "..");
            return Ok(());
        };
        prop_assert_eq!(request.url.authority(), "localhost:1");
        prop_assert_eq!(request.url.path_segments().unwrap().count(), 2);
        let query: Vec<_> = request.url.query_pairs().into_owned().collect();
        prop_assert_eq!(query, [("q".to_owned(), text.clone())]);
        let body: Value = serde_json::from_str(&request.body.unwrap()).unwrap();
        prop_assert_eq!(body, json!({"quoted": format!("<{text}>"), "nested": {"bare": text}}));
    }
}
