//! A registry that has been broken into, in front of a real one.

use std::fs;
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use skillpkg_keys::{OwnerChain, Role, SigningKey, sign_release, unverified_claims};
use skillpkg_tests::http::{Response, Site};
use skillpkg_tests::{Server, User, files_under};

type Tamper = Box<dyn Fn(&str, Response) -> Response + Send>;

/// `a` 1.0.0 and 1.1.0 depend on `base`.
struct Scene {
    alice: User,
    victim: User,
    front: Site,
    tamper: Arc<Mutex<Tamper>>,
    _server: Server,
}

impl Scene {
    fn new() -> Self {
        let server = Server::start(&["--public"]);
        let alice = server.user("alice");
        alice.publish("base", "1.0.0", &[]).succeeds();
        alice.publish("a", "1.0.0", &[("base", "^1")]).succeeds();
        alice.publish("a", "1.1.0", &[("base", "^1")]).succeeds();
        let tamper: Arc<Mutex<Tamper>> = Arc::new(Mutex::new(Box::new(|_, response| response)));
        let (upstream, current) = (server.url.clone(), tamper.clone());
        let front = Site::start(move |request| {
            current.lock().unwrap()(&request.target, request.forward(&upstream))
        });
        Self {
            alice,
            victim: User::new().with_env("SKILLPKG_REGISTRY", &front.url),
            front,
            tamper,
            _server: server,
        }
    }

    fn on(&self, route: &'static str, change: impl Fn(Response) -> Response + Send + 'static) {
        *self.tamper.lock().unwrap() = Box::new(move |target, response| {
            if target == route {
                change(response)
            } else {
                response
            }
        });
    }

    fn on_resolve(&self, edit: impl Fn(&mut Value) + Send + 'static) {
        self.on("/v1/resolve", move |response| response.edit_json(&edit));
    }

    fn owner(&self) -> SigningKey {
        let text = fs::read_to_string(self.alice.skillpkg_home().join("signing-key")).unwrap();
        SigningKey::from_openssh(&text, || unreachable!()).unwrap()
    }

    #[track_caller]
    fn refuses(&self, arguments: &[&str], reason: &str) {
        let refusal = self
            .victim
            .run_without_change(&[arguments, &["--json", "-y", "--force"]].concat())
            .exits(3);
        assert_eq!(refusal.json()["reason"], reason, "{refusal}");
    }
}

/// Signs `name`'s releases again with `key`, under `chain`.
fn resign(reply: &mut Value, name: &str, key: &SigningKey, chain: Option<&OwnerChain>) {
    for release in reply["packages"][name].as_array_mut().unwrap() {
        let mut claims =
            unverified_claims(&serde_json::from_value(release["envelope"].take()).unwrap())
                .unwrap();
        claims.chain = chain.map_or(claims.chain, OwnerChain::id);
        release["envelope"] = json!(sign_release(&claims, key));
    }
    if let Some(chain) = chain {
        reply["chains"][name] = json!(chain.envelopes());
    }
}

fn replace_owners(reply: &mut Value, name: &str) {
    let thief = SigningKey::generate();
    resign(
        reply,
        name,
        &thief,
        Some(&OwnerChain::start(name.parse().unwrap(), &thief)),
    );
}

#[test]
fn a_flipped_byte_in_a_blob() {
    let scene = Scene::new();
    scene.on("/v1/fetch", |mut response| {
        response.body[60] ^= 1;
        response
    });
    scene.refuses(&["install", "a"], "digest_mismatch");
}

#[test]
fn a_flipped_byte_anywhere_in_the_cache_is_refused_offline_and_mended_online() {
    let victim = &Scene::new();
    let user = &victim.victim;
    user.run(&["install", "base"]).succeeds();
    let installed = files_under(user.project.join(".agents"));
    for (path, (mut content, _)) in files_under(&user.cache)
        .into_iter()
        .filter(|(path, _)| !path.contains("projects"))
    {
        fs::remove_dir_all(user.project.join(".agents")).unwrap();
        let middle = content.len() / 2;
        content[middle] ^= 1;
        fs::write(user.cache.join(&path), content).unwrap();
        user.run_without_change(&["install", "--offline"]).exits(3);
        user.run(&["install"]).succeeds();
        assert_eq!(
            files_under(user.project.join(".agents")),
            installed,
            "{path}"
        );
    }
}

#[test]
fn a_signature_from_outside_the_chain() {
    let scene = Scene::new();
    scene.on_resolve(|reply| resign(reply, "a", &SigningKey::generate(), None));
    scene.refuses(&["install", "a"], "untrusted_signature");
}

#[test]
fn a_signature_by_a_key_that_may_only_license() {
    let (scene, shop) = (Scene::new(), SigningKey::generate());
    let chain = OwnerChain::start("a".parse().unwrap(), &scene.owner())
        .with_key(shop.member(Role::License), &scene.owner(), &[])
        .unwrap();
    scene.on_resolve(move |reply| resign(reply, "a", &shop, Some(&chain)));
    scene.refuses(&["install", "a"], "untrusted_signature");
}

#[test]
fn a_valid_envelope_for_another_name_or_version() {
    let scene = Scene::new();
    scene.on_resolve(|reply| {
        reply["packages"]["a"][1]["envelope"] = reply["packages"]["a"][0]["envelope"].clone()
    });
    scene.refuses(&["install", "a"], "wrong_release");
    scene.on_resolve(|reply| reply["packages"]["a"] = reply["packages"]["base"].clone());
    scene.refuses(&["install", "a"], "wrong_release");
}

#[test]
fn altered_dependencies() {
    let scene = Scene::new();
    scene.on_resolve(|reply| {
        let payload = &mut reply["packages"]["a"][1]["envelope"]["payload"];
        let statement =
            String::from_utf8(STANDARD.decode(payload.as_str().unwrap()).unwrap()).unwrap();
        *payload = STANDARD.encode(statement.replace("^1", "*")).into();
    });
    scene.refuses(&["install", "a"], "untrusted_signature");
    // Even on first use, since its dependent's signature names its chain.
    scene.on_resolve(|reply| replace_owners(reply, "base"));
    scene.refuses(&["install", "a"], "chain_replaced");
}

#[test]
fn a_lock_that_differs_from_the_signature() {
    let scene = Scene::new();
    scene.alice.run(&["install", "a"]).succeeds();
    scene
        .victim
        .write("skillpkg.toml", scene.alice.read("skillpkg.toml"));
    let lock = scene.alice.read("skillpkg.lock");
    for altered in [
        lock.replace("base = \"^1\"", "base = \"*\""),
        lock.replace("folder = \"base\"", "folder = \"other\""),
        lock.replace("\"1.1.0\"", "\"1.1.0\"\ncommit = \"0\""),
    ] {
        scene.victim.write("skillpkg.lock", altered);
        scene.refuses(&["install", "--locked"], "lock_mismatch");
    }
}

#[test]
fn a_replaced_chain_is_refused_by_the_lock_and_by_the_trust_store_alone() {
    let mut scene = Scene::new();
    scene.victim.run(&["install", "a@1.0.0"]).succeeds();
    scene.on_resolve(|reply| replace_owners(reply, "a"));
    let teammate = User::new()
        .with_env("SKILLPKG_REGISTRY", &scene.front.url)
        .clone_project(&scene.victim);
    fs::remove_file(scene.victim.project.join("skillpkg.lock")).unwrap();
    scene.refuses(&["install", "a@1.1.0"], "chain_replaced");
    scene.victim = teammate;
    scene.refuses(&["install", "--locked"], "chain_replaced");
}

#[test]
fn a_rolled_back_forked_or_self_extended_chain() {
    let scene = Scene::new();
    let colleague = SigningKey::generate().member(Role::Owner);
    scene
        .alice
        .run(&["owner", "add", "a", "--key", &colleague.to_line()])
        .succeeds();
    scene.victim.run(&["install", "a"]).succeeds();
    let start = OwnerChain::start("a".parse().unwrap(), &scene.owner());

    scene.on_resolve(|reply| drop(reply["chains"]["a"].as_array_mut().unwrap().pop()));
    scene.refuses(&["update"], "chain_diverged");
    let fork = start
        .with_key(
            SigningKey::generate().member(Role::Owner),
            &scene.owner(),
            &[],
        )
        .unwrap();
    scene.on_resolve(move |reply| reply["chains"]["a"] = json!(fork.envelopes()));
    scene.refuses(&["update"], "chain_diverged");

    let head = start
        .with_key(colleague, &scene.owner(), &[])
        .unwrap()
        .pin()
        .head;
    scene.on_resolve(move |reply| {
        let thief = SigningKey::generate();
        let document = json!({ "namespace": "a", "sequence": 2, "previous": head, "keys": [skillpkg_keys::ListedKey::from(thief.member(Role::Owner))] });
        let envelope = skillpkg_keys::dsse::sign("application/vnd.skillpkg.owners.v1+json", &document, &thief);
        reply["chains"]["a"].as_array_mut().unwrap().push(json!(envelope));
    });
    scene.refuses(&["update"], "invalid_chain");
}

#[test]
fn a_withheld_release_causes_no_downgrade() {
    let scene = Scene::new();
    scene.victim.run(&["install", "a@^1"]).succeeds();
    scene.on_resolve(|reply| drop(reply["packages"]["a"].as_array_mut().unwrap().pop()));
    scene
        .victim
        .run_without_change(&["update"])
        .exits(1)
        .says("a downgrade from 1.1.0");
}

#[test]
fn a_replaced_chain_is_accepted_only_with_its_id() {
    let (scene, heir) = (Scene::new(), SigningKey::generate());
    scene.victim.run(&["install", "a"]).succeeds();
    let chain = OwnerChain::start("base".parse().unwrap(), &heir);
    let id = chain.id().to_string();
    scene.on_resolve(move |reply| resign(reply, "base", &heir, Some(&chain)));
    scene
        .victim
        .run_without_change(&["update"])
        .exits(3)
        .says("trust add base");
    scene.victim.run(&["trust", "add", "base", &id]).succeeds();
    scene.victim.run(&["update"]).succeeds();
    assert!(scene.victim.read("skillpkg.lock").contains(&id));
}
