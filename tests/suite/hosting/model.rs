//! Random changes of members, tokens, keys and access, held to a model of who may read and write what.

use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng};
use serde_json::{Value, json};
use skillpkg_formats::protocol::{Change, PROOF_TYPE, Proof, Right, ScopeRole};
use skillpkg_keys::{OwnerChain, Role, SigningKey, dsse};
use skillpkg_tests::{Answer, Server, Upload, skill_md};

const USERS: [&str; 4] = ["root", "ann", "bob", "eve"];
const ROOT: usize = 0;
/// Who claims the scope.
const ANN: usize = 1;

#[derive(Clone)]
struct Token {
    id: String,
    secret: String,
    user: usize,
    right: Right,
    maker: Option<usize>,
    is_live: bool,
}

struct World {
    server: Server,
    keys: [SigningKey; 4],
    chain: OwnerChain,
    tokens: Vec<Token>,
    disabled: [bool; 4],
    /// `None` while the scope is open.
    members: Option<BTreeMap<usize, ScopeRole>>,
    is_public: bool,
    releases: usize,
}

impl World {
    fn new() -> Self {
        let keys = USERS.map(|_| SigningKey::generate());
        let mut world = Self {
            server: Server::start(&["--sign-in-limit", "0"]),
            chain: OwnerChain::start("@acme".parse().unwrap(), &keys[ANN]),
            keys,
            tokens: Vec::new(),
            disabled: [false; 4],
            members: None,
            is_public: false,
            releases: 0,
        };
        (0..4).for_each(|user| world.grant(user));
        assert!(world.publish(&world.tokens[ANN].clone()));
        world
    }

    fn grant(&mut self, user: usize) {
        let admin: &[&str] = if user == ROOT { &["--admin"] } else { &[] };
        let made = self
            .server
            .admin(&[&["token", USERS[user], "--json"], admin].concat());
        self.keep(&made.json(), user, Right::Manage, None);
    }

    fn keep(&mut self, made: &Value, user: usize, right: Right, maker: Option<usize>) {
        let [id, secret] = ["id", "token"].map(|key| made[key].as_str().unwrap().to_owned());
        self.tokens.push(Token {
            id,
            secret,
            user,
            right,
            maker,
            is_live: true,
        });
    }

    fn send(&self, method: &str, path: &str, token: &Token, body: Value) -> Answer {
        let answer = Answer::to(self.server.request(method, path, &token.secret).json(&body));
        assert!(answer.status < 500, "{}", answer.text());
        answer
    }

    /// Signed with the key of the token's user.
    fn change(&self, token: &Token, change: Value) -> bool {
        let parsed: Change = serde_json::from_value(change.clone()).unwrap();
        let proof = Proof {
            change: parsed,
            time: super::provider::now() as i64,
        };
        let proof = dsse::sign(PROOF_TYPE, &proof, &self.keys[token.user]);
        self.send(
            "POST",
            "/v1/changes",
            token,
            json!({ "change": change, "proof": proof }),
        )
        .status
            == 200
    }

    fn publish(&mut self, token: &Token) -> bool {
        self.releases += 1;
        let upload = Upload::new(
            "@acme/a",
            &format!("{}.0.0", self.releases),
            &skill_md("a", ""),
            &self.keys[ANN],
        );
        let body = Upload::body(&[upload], &self.keys[token.user]);
        Answer::to(
            self.server
                .request("POST", "/v1/publish", &token.secret)
                .body(body),
        )
        .status
            == 200
    }

    fn role(&self, user: usize) -> Option<ScopeRole> {
        (self.members.as_ref()).map_or(Some(ScopeRole::Publisher), |members| {
            members.get(&user).copied()
        })
    }

    fn has_key(&self, token: &Token, role: Role) -> bool {
        self.chain
            .require(self.keys[token.user].public(), role)
            .is_ok()
    }

    fn is_root(token: &Token) -> bool {
        token.user == ROOT && token.right == Right::Manage
    }

    fn may_read(&self, token: &Token) -> bool {
        token.is_live && (self.is_public || token.user == ROOT || self.role(token.user).is_some())
    }

    fn may_write(&self, token: &Token, right: Right) -> bool {
        token.is_live
            && token.right >= right
            && (Self::is_root(token) || self.role(token.user) >= Some(ScopeRole::Publisher))
    }

    /// What an owner's key allows, and an admin's `manage` token.
    fn may_govern(&self, token: &Token, right: Right) -> bool {
        let is_admin = Self::is_root(token)
            || (self.role(token.user) == Some(ScopeRole::Admin) && token.right == Right::Manage);
        self.may_write(token, right) && (is_admin || self.has_key(token, Role::Owner))
    }

    /// The members after a change, unless it is refused.
    fn members_after(
        &self,
        token: &Token,
        user: usize,
        role: Option<ScopeRole>,
    ) -> Option<BTreeMap<usize, ScopeRole>> {
        let mut members = self.members.clone().unwrap_or_default();
        match role {
            Some(role) => drop(members.insert(user, role)),
            None => drop(members.remove(&user)?),
        }
        let has_admin = |members: &BTreeMap<usize, ScopeRole>| {
            (members.iter()).any(|(user, role)| *role == ScopeRole::Admin && !self.disabled[*user])
        };
        let owner = match Self::is_root(token) {
            true if user != ANN && !self.disabled[ANN] => Some(ANN),
            true => (!has_admin(&members)).then_some(ROOT),
            false => Some(token.user),
        };
        if let Some(owner) = owner.filter(|owner| self.members.is_none() && *owner != user) {
            members.insert(owner, ScopeRole::Admin);
        }
        (self.may_govern(token, Right::Manage) && (Self::is_root(token) || has_admin(&members)))
            .then_some(members)
    }

    fn end(&mut self, index: usize) {
        self.tokens[index].is_live = false;
        for child in index..self.tokens.len() {
            if self.tokens[child].maker == Some(index) {
                self.end(child);
            }
        }
    }

    /// Does one thing. Gives its name, whether the model allows it, and whether the registry did.
    fn step(&mut self, rng: &mut TestRng) -> (&'static str, bool, bool) {
        let mut pick = |count: usize| rng.random_range(0..count);
        let live =
            Vec::from_iter((0..self.tokens.len()).filter(|index| self.tokens[*index].is_live));
        let index = if live.is_empty() || pick(10) == 0 {
            pick(self.tokens.len())
        } else {
            live[pick(live.len())]
        };
        let (token, user) = (self.tokens[index].clone(), pick(4));
        match pick(12) {
            0..=2 => {
                let role = [
                    None,
                    None,
                    Some(ScopeRole::Reader),
                    Some(ScopeRole::Publisher),
                    Some(ScopeRole::Admin),
                ][pick(5)];
                let after = self.members_after(&token, user, role);
                let done = self.change(&token, json!({ "action": "member", "namespace": "@acme", "user": USERS[user], "role": role }));
                let outcome = ("member", after.is_some(), done);
                self.members = after.or(self.members.take());
                outcome
            }
            3 if pick(3) == 0 => {
                let (allowed, done) = (
                    self.may_govern(&token, Right::Manage),
                    self.change(&token, json!({ "action": "open", "namespace": "@acme" })),
                );
                self.members.take_if(|_| allowed);
                ("open", allowed, done)
            }
            3 | 4 => {
                let (allowed, is_public) = (self.may_govern(&token, Right::Publish), pick(4) == 0);
                let access = if is_public { "public" } else { "private" };
                self.is_public = if allowed { is_public } else { self.is_public };
                (
                    "access",
                    allowed,
                    self.change(
                        &token,
                        json!({ "action": "access", "name": "@acme/a", "access": access }),
                    ),
                )
            }
            5 => {
                let right = [Right::Read, Right::Publish, Right::Manage][pick(3)];
                let answer = self.send("POST", "/v1/tokens", &token, json!({ "right": right }));
                if answer.status == 200 {
                    self.keep(&answer.json(), token.user, right, Some(index));
                }
                (
                    "token",
                    token.is_live && token.right == Right::Manage,
                    answer.status == 200,
                )
            }
            6 => {
                let target = pick(self.tokens.len());
                let other = self.tokens[target].clone();
                let is_own =
                    target == index || (token.right == Right::Manage && other.user == token.user);
                let allowed = token.is_live && other.is_live && (is_own || Self::is_root(&token));
                if allowed {
                    self.end(target);
                }
                (
                    "revoke",
                    allowed,
                    self.send(
                        "DELETE",
                        &format!("/v1/tokens/{}", other.id),
                        &token,
                        json!({}),
                    )
                    .status
                        == 200,
                )
            }
            7 if user != ROOT && (self.disabled[user] || pick(2) == 0) => {
                self.disabled[user] ^= true;
                (self.tokens.iter_mut()).for_each(|token| token.is_live &= token.user != user);
                let disabled = self.disabled[user].to_string();
                (
                    "disable",
                    true,
                    self.server
                        .admin(&["user", USERS[user], "--disabled", &disabled])
                        .code
                        == Some(0),
                )
            }
            7 | 8 if !self.disabled[user] => {
                self.grant(user);
                ("grant", true, true)
            }
            9 if user != ANN => {
                // The owner signs the chain, and the token only carries it.
                let role = [Role::Owner, Role::Publish, Role::License][pick(3)];
                let Ok(chain) =
                    self.chain
                        .with_key(self.keys[user].member(role), &self.keys[ANN], &[])
                else {
                    return ("key", true, true);
                };
                let path = "/v1/packages/@acme/a";
                let releases = self
                    .server
                    .get(path, &self.server.token_with("auditor", &["--admin"]))
                    .json();
                let statement = |release: &Value| {
                    let envelope: skillpkg_formats::protocol::Envelope =
                        serde_json::from_value(release["envelope"].clone()).unwrap();
                    dsse::Payload::open(&envelope, &envelope.payload_type)
                        .unwrap()
                        .digest()
                };
                let disowned = Vec::from_iter(
                    releases["releases"]
                        .as_array()
                        .unwrap()
                        .iter()
                        .map(statement),
                );
                let allowed = self.may_write(&token, Right::Publish);
                let answer = self.send(
                    "PUT",
                    "/v1/owners/@acme",
                    &token,
                    json!({ "chain": chain.envelopes(), "disowned": disowned }),
                );
                self.chain = if allowed { chain } else { self.chain.clone() };
                ("key", allowed, answer.status == 200)
            }
            _ => {
                let allowed =
                    self.may_write(&token, Right::Publish) && self.has_key(&token, Role::Publish);
                ("publish", allowed, self.publish(&token))
            }
        }
    }
}

#[test]
fn the_registry_agrees_with_a_model_of_who_may_do_what() {
    let mut seen = BTreeMap::new();
    for seed in 0..6 {
        let (mut rng, mut world) = (
            TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]),
            World::new(),
        );
        for step in 0..100 {
            let (action, allowed, done) = world.step(&mut rng);
            assert_eq!(done, allowed, "seed {seed}, step {step}: {action}");
            *seen.entry((action, done)).or_insert(0) += 1;
            for token in &world.tokens {
                let reads = world
                    .server
                    .get("/v1/packages/@acme/a", &token.secret)
                    .status
                    == 200;
                assert_eq!(
                    reads,
                    world.may_read(token),
                    "seed {seed}, step {step}: after {action}, {}",
                    USERS[token.user]
                );
            }
        }
    }
    for action in [
        "member", "open", "access", "token", "revoke", "key", "publish",
    ] {
        assert!(
            seen.contains_key(&(action, true)) && seen.contains_key(&(action, false)),
            "{seen:?}"
        );
    }
}
