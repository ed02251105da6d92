-- SQLite and PostgreSQL both run this file, so it keeps to TEXT and BIGINT.
-- No column is NULL: '' and 0 stand for "none". Times are Unix seconds.

-- One row. Every write starts by raising `revision`, which orders writers and dates caches.
-- `sweeps` counts the writes that deleted blobs. `secret` authenticates buyers' download tokens.
CREATE TABLE registry (revision BIGINT NOT NULL, sweeps BIGINT NOT NULL, secret TEXT NOT NULL);
INSERT INTO registry VALUES (0, 0, '');

-- `subject` is the issuer and subject that an OpenID Connect provider knows the user by.
CREATE TABLE users (
    name TEXT PRIMARY KEY,
    admin BIGINT NOT NULL,
    disabled BIGINT NOT NULL,
    subject TEXT NOT NULL,
    created BIGINT NOT NULL
);
CREATE INDEX users_by_subject ON users (subject);

-- `kind` is `api` or `session`. A session's `parent` is the token that was pasted to start it.
CREATE TABLE tokens (
    hash TEXT PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    holder TEXT NOT NULL,
    kind TEXT NOT NULL,
    parent TEXT NOT NULL,
    label TEXT NOT NULL,
    allows TEXT NOT NULL,
    created BIGINT NOT NULL,
    expires BIGINT NOT NULL
);

-- Terminal logins that a browser has approved, until the terminal collects its token.
CREATE TABLE logins (code TEXT PRIMARY KEY, holder TEXT NOT NULL, expires BIGINT NOT NULL);

CREATE TABLE members (
    namespace TEXT NOT NULL,
    member TEXT NOT NULL,
    role TEXT NOT NULL,
    PRIMARY KEY (namespace, member)
);

-- After a reset, `chain` is empty and `reserved` is the one user who may start the next.
CREATE TABLE namespaces (
    name TEXT PRIMARY KEY,
    chain TEXT NOT NULL,
    reserved TEXT NOT NULL,
    mirrored BIGINT NOT NULL
);

-- From `latest` on, the columns repeat the newest usable release, for lists and search.
CREATE TABLE packages (
    name TEXT PRIMARY KEY,
    namespace TEXT NOT NULL,
    public BIGINT NOT NULL,
    revision BIGINT NOT NULL DEFAULT 0,
    latest TEXT NOT NULL DEFAULT '',
    description TEXT NOT NULL DEFAULT '',
    tags TEXT NOT NULL DEFAULT '[]',
    blob TEXT NOT NULL DEFAULT '',
    deprecated BIGINT NOT NULL DEFAULT 0,
    updated BIGINT NOT NULL DEFAULT 0,
    licensed BIGINT NOT NULL DEFAULT 0
);
CREATE INDEX packages_by_namespace ON packages (namespace);
CREATE INDEX packages_by_revision ON packages (revision, name);

-- `requires` lists its dependencies' names. A `disowned` release no longer verifies under the chain.
CREATE TABLE releases (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    blob TEXT NOT NULL,
    size BIGINT NOT NULL,
    requires TEXT NOT NULL,
    publisher TEXT NOT NULL,
    published BIGINT NOT NULL,
    yanked BIGINT NOT NULL DEFAULT 0,
    disowned BIGINT NOT NULL DEFAULT 0,
    deprecated TEXT NOT NULL DEFAULT '',
    purged TEXT NOT NULL DEFAULT '',
    upstream_advisory TEXT NOT NULL DEFAULT '',
    envelope TEXT NOT NULL,
    PRIMARY KEY (name, version)
);
CREATE INDEX releases_by_blob ON releases (blob);

-- What each package's latest release depends on.
CREATE TABLE dependencies (
    name TEXT NOT NULL,
    dependency TEXT NOT NULL,
    PRIMARY KEY (dependency, name)
);
CREATE INDEX dependencies_by_name ON dependencies (name);

-- An empty `versions` covers every release.
CREATE TABLE advisories (
    name TEXT NOT NULL,
    versions TEXT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (name, versions)
);

-- `day` counts from 1970-01-01, in UTC.
CREATE TABLE downloads (
    name TEXT NOT NULL,
    day BIGINT NOT NULL,
    total BIGINT NOT NULL,
    PRIMARY KEY (name, day)
);

CREATE TABLE events (
    id BIGINT PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    action TEXT NOT NULL,
    namespace TEXT NOT NULL,
    subject TEXT NOT NULL,
    detail TEXT NOT NULL
);
CREATE INDEX events_by_namespace ON events (namespace, id);

-- Issuing a licence and publishing a licensed release both commit against `counter`, and raise it.
CREATE TABLE ledgers (name TEXT PRIMARY KEY, counter BIGINT NOT NULL);

-- From `name` to `revoked`, the columns repeat the signed `envelope`. `reference` is the shop's order.
CREATE TABLE licenses (
    id TEXT PRIMARY KEY,
    name TEXT NOT NULL,
    holder TEXT NOT NULL,
    reference TEXT NOT NULL,
    expires BIGINT NOT NULL,
    revoked BIGINT NOT NULL,
    created BIGINT NOT NULL,
    receipt TEXT NOT NULL,
    envelope TEXT NOT NULL
);
CREATE INDEX licenses_by_holder ON licenses (holder);
CREATE INDEX licenses_by_order ON licenses (name, reference);

-- A release's key, encrypted to one holder.
CREATE TABLE wraps (
    name TEXT NOT NULL,
    version TEXT NOT NULL,
    holder TEXT NOT NULL,
    wrap TEXT NOT NULL,
    PRIMARY KEY (name, version, holder)
);

CREATE TABLE seats (
    license TEXT NOT NULL,
    seat TEXT NOT NULL,
    seen BIGINT NOT NULL,
    PRIMARY KEY (license, seat)
);
