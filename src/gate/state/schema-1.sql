-- Times are milliseconds since 1970.

CREATE TABLE approvals (
    id          TEXT PRIMARY KEY,
    -- The digest of user, endpoint, tool fingerprint and arguments.
    binding     TEXT NOT NULL,
    status      TEXT NOT NULL,
    user        TEXT NOT NULL,
    provider    TEXT NOT NULL,
    method      TEXT NOT NULL,
    endpoint    TEXT NOT NULL,
    tool        TEXT NOT NULL,
    fingerprint TEXT NOT NULL,
    -- The exact arguments, kept only while they can still run.
    payload     TEXT,
    -- The arguments as the log has them.
    excerpt     TEXT NOT NULL,
    created     INTEGER NOT NULL,
    expires     INTEGER NOT NULL,
    decided     INTEGER
) STRICT;

CREATE INDEX approvals_by_binding ON approvals (binding, expires);
CREATE INDEX open_approvals ON approvals (expires) WHERE payload IS NOT NULL;

CREATE TABLE log (
    id          INTEGER PRIMARY KEY,
    time        INTEGER NOT NULL,
    user        TEXT NOT NULL,
    provider    TEXT NOT NULL,
    method      TEXT NOT NULL,
    tool        TEXT NOT NULL,
    fingerprint TEXT,
    excerpt     TEXT,
    approval    TEXT,
    decision    TEXT NOT NULL,
    reason      TEXT NOT NULL,
    outcome     TEXT NOT NULL
) STRICT;
