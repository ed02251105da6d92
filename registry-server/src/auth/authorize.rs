//! Every question of permission that does not need a signature.
//!
//! A new namespace is open: any user reads it, and its owner chain alone decides who publishes.
//! One that has had members is limited to them, and to the registry's administrators for reading.
//! A guest reads private packages only as a member.

use skillpkg_formats::protocol::{Grant, Right, ScopeRole, TokenTarget};
use skillpkg_formats::{Error, Namespace, PackageName, Reason, Result};
use skillpkg_keys::Role;

use crate::base::error::{no_such, unauthorized};
use crate::db::Actor;
use crate::model::Principal;

#[derive(Clone, Copy)]
pub enum Action<'a> {
    /// Anything that needs a token with this right.
    Use(Right),
    /// Make, list and revoke one's tokens. A narrower token must not widen itself this way.
    ManageAccount,
    Administer,
    /// Read a package, which is public or not.
    Read(&'a PackageName, bool),
    /// Name a package in a request, as far as the token's limits go.
    Mention(&'a PackageName),
    /// Read a namespace's private packages, with a token that is not limited.
    Enter(&'a Namespace),
    /// Know of a namespace even if no package in it can be read.
    See(&'a Namespace),
    /// Write to a package. Its owner chain has the last word.
    Publish(&'a PackageName),
    /// Write to a namespace as a whole, with this right.
    Change(&'a Namespace, Right),
    /// Do, with no signature, what a key in this role could sign for.
    ActWithoutKey(&'a Namespace, Role),
}

/// Shows that [`authorize`] has allowed a request. A write cannot begin without one.
pub struct Permit(Actor);

impl Permit {
    /// For what the registry does on its own account. No user's name has brackets.
    pub fn of_registry(name: &str) -> Self {
        Self(Actor {
            name: name.to_owned(),
            token: String::new(),
        })
    }

    pub fn actor(&self) -> Actor {
        self.0.clone()
    }
}

pub fn authorize(principal: &Principal, action: Action) -> Result<Permit> {
    decide(principal, action).map_err(|denial| explain(denial, principal))?;
    Ok(Permit(Actor {
        name: principal.name().to_owned(),
        token: principal.token().to_owned(),
    }))
}

/// Like [`authorize`], for choosing what to show.
pub fn allows(principal: &Principal, action: Action) -> bool {
    decide(principal, action).is_ok()
}

/// Search asks about every package, so a refusal is put into words only when someone is to read it.
enum Denial<'a> {
    NoToken,
    LacksRight(Right),
    NotWholeAccount,
    NotWholeNamespace(&'a Namespace),
    NotForPackage(&'a PackageName),
    NotAdministrator,
    NotPublisher(&'a str),
    /// It must look the same as if it did not exist.
    Hidden(&'a str),
    NeedsKey(&'a Namespace, Role),
}

fn decide<'a>(principal: &Principal, action: Action<'a>) -> Result<(), Denial<'a>> {
    let account = match (principal, action) {
        (Principal::Operator, _)
        | (Principal::User(_) | Principal::Visitor, Action::Read(_, true)) => return Ok(()),
        (Principal::User(account), _) => account,
        (_, Action::Mention(_)) => return Ok(()),
        (_, Action::Read(name, _)) => return Err(Denial::Hidden(name.as_str())),
        _ => return Err(Denial::NoToken),
    };
    let need = |holds: bool, denial| if holds { Ok(()) } else { Err(denial) };
    let also = |action| decide(principal, action);
    let (targets, roles) = (&account.grant.packages, &account.roles);
    let reaches =
        |test: &dyn Fn(&TokenTarget) -> bool| targets.is_empty() || targets.iter().any(test);
    let covers = |name| reaches(&|target| target.covers(name));
    let role = |namespace: &str| roles.get(namespace);
    let enters =
        |namespace| account.is_admin || role(namespace).map_or(!account.is_guest, Option::is_some);
    let administers = || also(Action::Administer).is_ok();
    let publishes = |namespace: &'a str| {
        let has_role = role(namespace).is_none_or(|role| *role >= Some(ScopeRole::Publisher));
        need(has_role || administers(), Denial::NotPublisher(namespace))
    };
    let shows = |holds, name| need(holds, Denial::Hidden(name));
    let namespace_of = |name: &'a PackageName| name.as_str().split('/').next().unwrap_or_default();
    match action {
        Action::Use(right) => need(account.grant.right >= right, Denial::LacksRight(right)),
        Action::ManageAccount => {
            also(Action::Use(Right::Manage))?;
            need(targets.is_empty(), Denial::NotWholeAccount)
        }
        Action::Administer => {
            also(Action::ManageAccount).and(need(account.is_admin, Denial::NotAdministrator))
        }
        Action::Read(name, _) => {
            // Search asks this of every package, so the namespace is sliced out only if it can matter.
            let enters_all = roles.is_empty() && !account.is_guest;
            let may_read = covers(name) && (enters_all || enters(namespace_of(name)));
            shows(may_read, name.as_str())
        }
        Action::Mention(name) => need(covers(name), Denial::NotForPackage(name)),
        Action::Enter(namespace) => shows(enters(namespace.as_str()), namespace.as_str()),
        Action::See(namespace) => {
            let is_reached = reaches(&|target| target.is_within(namespace));
            shows(is_reached && enters(namespace.as_str()), namespace.as_str())
        }
        Action::Publish(name) => also(Action::Use(Right::Publish))
            .and(also(Action::Mention(name)))
            .and(publishes(namespace_of(name))),
        Action::Change(namespace, right) => {
            also(Action::Use(right))?;
            let is_reached = reaches(&|target| target.is_all_of(namespace));
            need(is_reached, Denial::NotWholeNamespace(namespace))?;
            publishes(namespace.as_str())
        }
        Action::ActWithoutKey(namespace, key_role) => {
            let is_admin =
                administers() || role(namespace.as_str()) == Some(&Some(ScopeRole::Admin));
            // What only an owner's key could do takes the `manage` right, which a CI job's token lacks.
            let has_right = key_role != Role::Owner || account.grant.right == Right::Manage;
            need(is_admin && has_right, Denial::NeedsKey(namespace, key_role))
        }
    }
}

fn explain(denial: Denial, principal: &Principal) -> Error {
    let none = Grant::unlimited(Right::Read);
    let grant = principal.account().map_or(&none, |account| &account.grant);
    let limited = |what: &str| {
        let targets = Vec::from_iter(grant.packages.iter().map(TokenTarget::as_str)).join(", ");
        let message =
            format!("this needs a token for {what}, and this one is limited to {targets}");
        Reason::Forbidden.error(message, "Use another token.")
    };
    match denial {
        Denial::NoToken => unauthorized("this needs a token"),
        Denial::Hidden(name) => no_such(name),
        Denial::NeedsKey(namespace, role) => needs_key(namespace, role),
        Denial::LacksRight(right) => Reason::Forbidden.error(
            format!("this needs the `{right}` right, and the token has only `{}`", grant.right),
            format!("Use a token made with `--right {right}`."),
        ),
        Denial::NotWholeAccount => limited("the whole account"),
        Denial::NotWholeNamespace(namespace) => limited(&format!("all of `{namespace}`")),
        Denial::NotForPackage(name) => limited(&format!("`{name}`")),
        Denial::NotAdministrator => Reason::Forbidden.error(
            "this needs an administrator of the registry",
            "Ask one, or on the registry's host run `skillpkg admin token USER --admin`.",
        ),
        Denial::NotPublisher(namespace) => Reason::Forbidden.error(
            format!("this needs the `publisher` role in `{namespace}`"),
            format!("Ask one of its admins to run `skillpkg member add {namespace} {} --role publisher`.", principal.name()),
        ),
    }
}

/// Also the answer for a namespace that is missing or closed to the caller, so that the two look alike.
pub fn needs_key(namespace: &Namespace, role: Role) -> Error {
    Reason::Forbidden.error(
        format!(
            "this needs a key with the `{role}` role among the owners of `{namespace}`, or the `admin` role in it with a `manage` token"
        ),
        format!(
            "Check the name. Run it where that key is, or ask an owner to run `skillpkg owner add {namespace} --key KEY --role {role}`."
        ),
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Account;

    /// A user with `role` in the closed scope `@acme`, and a `manage` token.
    fn user(role: Option<ScopeRole>, change: fn(&mut Account)) -> Principal {
        let mut account = Account {
            name: "alice".parse().unwrap(),
            is_admin: false,
            is_guest: false,
            roles: [("@acme".to_owned(), role)].into(),
            token: String::new(),
            is_session: false,
            grant: Grant::unlimited(Right::Manage),
        };
        change(&mut account);
        Principal::User(account)
    }

    #[test]
    fn each_principal_may_do_this_much() {
        let [closed, open] = ["@acme/a", "@open/a"].map(|name| name.parse().unwrap());
        let scope = "@acme".parse().unwrap();
        // Each is a letter below: public, open, closed, write, keyless, tokens, administer.
        let actions = [
            ('p', Action::Read(&closed, true)),
            ('o', Action::Read(&open, false)),
            ('c', Action::Read(&closed, false)),
            ('w', Action::Publish(&closed)),
            ('k', Action::ActWithoutKey(&scope, Role::Owner)),
            ('t', Action::ManageAccount),
            ('a', Action::Administer),
        ];
        let limit = |account: &mut Account| account.grant.packages = vec!["@open".parse().unwrap()];
        let admin = Some(ScopeRole::Admin);
        for (principal, expected) in [
            (Principal::Buyer, ""),
            (Principal::Visitor, "p"),
            (user(None, |account| account.is_guest = true), "pt"),
            (user(None, |_| ()), "pot"),
            (user(Some(ScopeRole::Reader), |_| ()), "poct"),
            (user(Some(ScopeRole::Publisher), |_| ()), "pocwt"),
            (user(admin, |_| ()), "pocwkt"),
            (user(admin, |it| it.grant.right = Right::Publish), "pocw"),
            (user(admin, |it| it.grant.right = Right::Read), "poc"),
            (user(Some(ScopeRole::Publisher), limit), "po"),
            (user(None, |account| account.is_admin = true), "pocwkta"),
            (Principal::Operator, "pocwkta"),
        ] {
            let allowed = actions.iter().filter(|(_, it)| allows(&principal, *it));
            assert_eq!(
                String::from_iter(allowed.map(|(letter, _)| letter)),
                expected
            );
        }
    }
}
