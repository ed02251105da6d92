//! The web pages, as an administrator who is signed in.

use serde_json::json;
use skillpkg_formats::Digest;

use crate::registry::{LONG, Registry};
use crate::session::Session;
use crate::time;

pub fn packages(registry: &Registry) {
    let session = Session::new(&registry.server, &registry.token);
    let get = |route: &str, path: &dyn Fn(usize) -> String| {
        time(&format!("GET {route}"), 200, |n| {
            session.request("GET", &path(n))
        });
    };
    for path in ["/", "/search", "/search?page=1000", "/assets/base.css"] {
        get(path, &|_| path.to_owned());
    }
    get("/search?q=WORDS", &|n| {
        format!("/search?q={}", registry.words(n))
    });
    for route in ["/scopes/SCOPE", "/log?namespace=SCOPE"] {
        get(route, &|n| route.replace("SCOPE", &registry.scope(n)));
    }
    let views = [
        "",
        "/versions",
        "/dependencies",
        "/files",
        "/files/SKILL.md",
        "/raw/SKILL.md",
    ];
    for (offset, view) in views.into_iter().enumerate() {
        get(&format!("/packages/NAME{view}"), &|n| {
            format!(
                "/packages/{}{view}",
                registry.name(registry.pick(n + 1000 * offset))
            )
        });
    }
    let versions = registry.versions;
    for view in ["", "/versions", "/diff"] {
        get(
            &format!("/packages/NAME{view}, of {versions} versions"),
            &|n| {
                format!(
                    "/packages/{LONG}{view}?version=1.{}.0",
                    1 + n % (versions - 1)
                )
            },
        );
    }
    time("GET a missing page", 404, |_| {
        session.request("GET", "/missing")
    });
}

pub fn accounts(registry: &Registry) {
    let Registry {
        server,
        provider,
        token,
        ..
    } = registry;
    let (session, visitor) = (Session::new(server, token), Session::new(server, ""));
    let code = |n: usize| format!("code={}", Digest::of(format!("approved {n}")));
    for path in ["/login", "/users", "/log", "/tokens"] {
        time(&format!("GET {path}"), 200, |_| {
            session.request("GET", path)
        });
    }
    time("GET /login/terminal", 200, |n| {
        session.request("GET", &format!("/login/terminal?{}", code(n)))
    });
    time("POST /login/terminal", 200, |n| {
        session.form("/login/terminal", &code(n))
    });
    time("POST /tokens", 200, |_| {
        session.form("/tokens", "label=&right=read&packages=&expires=7d")
    });
    time("POST /tokens/revoke", 303, |_| {
        session.form("/tokens/revoke", &format!("id={}", registry.spare_token()))
    });
    time("POST /users", 303, |n| {
        session.form("/users", &format!("name=frank&disabled={}", n % 2 == 0))
    });
    time("POST /scopes/SCOPE", 303, |n| {
        session.form(
            &format!("/scopes/{}", registry.scope(n)),
            "user=carol&role=publisher",
        )
    });
    time("POST /login", 303, |_| {
        visitor.form("/login", &format!("token={token}"))
    });
    time("POST /logout", 303, |_| {
        Session::new(server, token).form("/logout", "")
    });
    time("GET /login/oidc", 303, |_| {
        visitor.request("GET", "/login/oidc")
    });
    time("GET /login/callback", 303, |_| {
        provider.sign_in(server, json!({}), json!({ "sub": "1" }))
    });
    assert_eq!(session.get("/tokens").status, 200, "the session has ended");
}
