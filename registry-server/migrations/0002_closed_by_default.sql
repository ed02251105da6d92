-- Namespaces whose last member was removed. They stay closed until someone opens them.
-- Those that were emptied earlier are open, and stay so.
CREATE TABLE emptied_namespaces (name TEXT PRIMARY KEY);

-- Users whom only `--oidc-domain '*'` let in. `serve` adds the earlier ones when it starts with that.
CREATE TABLE guests (name TEXT PRIMARY KEY);

-- A token's `parent` is now whichever token or session made it. Earlier API tokens have none.
CREATE INDEX tokens_by_parent ON tokens (parent);

-- A login is approved by a session, and its token descends from that. One under way is dropped.
DROP TABLE logins;
CREATE TABLE logins (code TEXT PRIMARY KEY, session TEXT NOT NULL, expires BIGINT NOT NULL);

-- Each event names the token that it was made with, and the signed statement that it is about. Earlier ones have neither.
ALTER TABLE events ADD COLUMN token TEXT NOT NULL DEFAULT '';
ALTER TABLE events ADD COLUMN statement TEXT NOT NULL DEFAULT '';
