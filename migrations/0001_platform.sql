-- Accounts, operations and what every service shares.

-- A value encrypted under the master key. Key rotation finds its columns by this type.
CREATE DOMAIN sealed AS bytea;

CREATE TABLE installation (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    id uuid NOT NULL,
    signing_key sealed NOT NULL
);

-- Every user and every team is an owner, under the same id. Objects are deleted with their owner, except those that
-- stand for something in a cloud: their foreign keys do not cascade, and so keep the owner from being deleted.
CREATE TABLE owners (id uuid PRIMARY KEY);

CREATE TABLE users (
    id uuid PRIMARY KEY REFERENCES owners ON DELETE CASCADE,
    username text NOT NULL UNIQUE,
    password_hash text NOT NULL,
    role text NOT NULL CHECK (role IN ('user', 'admin')),
    disabled boolean NOT NULL DEFAULT false,
    -- Login tokens carry this number, so raising it ends every session.
    session_generation integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE teams (
    id uuid PRIMARY KEY REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL UNIQUE,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE team_members (
    team_id uuid NOT NULL REFERENCES teams ON DELETE CASCADE,
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    role text NOT NULL CHECK (role IN ('viewer', 'operator')),
    PRIMARY KEY (user_id, team_id)
);
CREATE INDEX ON team_members (team_id);

CREATE TABLE api_tokens (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    name text NOT NULL,
    digest bytea NOT NULL UNIQUE,
    read_only boolean NOT NULL,
    expires_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);

-- Tells the event streams of the user in the column TG_ARGV[0] to check again whether they may go on.
CREATE FUNCTION announce_standing() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('runnel', to_jsonb(OLD) ->> TG_ARGV[0]);
    RETURN NULL;
END
$$;
CREATE TRIGGER standing AFTER UPDATE OR DELETE ON users FOR EACH ROW EXECUTE FUNCTION announce_standing('id');
CREATE TRIGGER standing AFTER DELETE ON team_members FOR EACH ROW EXECUTE FUNCTION announce_standing('user_id');
CREATE TRIGGER standing AFTER DELETE ON api_tokens FOR EACH ROW EXECUTE FUNCTION announce_standing('owner_id');

-- Recent wrong passwords, by account and client address. In the database so that all gateways share one limit.
CREATE TABLE login_attempts (
    id uuid PRIMARY KEY,
    username_digest bytea NOT NULL,
    client text NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON login_attempts (username_digest, at);
CREATE INDEX ON login_attempts (client, at);

CREATE TABLE idempotency_keys (
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    -- A digest of the route and the key.
    key bytea NOT NULL,
    reply sealed NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (owner_id, key)
);
CREATE INDEX ON idempotency_keys (created_at);

-- Who took a secret out. No foreign keys: the record outlives what it names.
CREATE TABLE secret_reads (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    actor_id uuid,
    subject uuid NOT NULL,
    name text NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON secret_reads (owner_id, id);

-- An operation is also its own job.
CREATE TABLE operations (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    actor_id uuid REFERENCES users ON DELETE SET NULL,
    service text NOT NULL,
    kind text NOT NULL,
    subject uuid NOT NULL,
    name text NOT NULL,
    parent_id uuid REFERENCES operations ON DELETE CASCADE,
    step text NOT NULL,
    exclusive boolean NOT NULL,
    input sealed NOT NULL,
    state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    cancel_requested boolean NOT NULL DEFAULT false,
    error text,
    result jsonb,
    epoch bigint NOT NULL DEFAULT 0,
    -- Null while nobody has the job. A time in the past means that its worker died.
    lease_until timestamptz,
    crashes integer NOT NULL DEFAULT 0,
    last_event bigint NOT NULL DEFAULT 0,
    -- Of this epoch's batches of events, so that one that is sent twice is stored once.
    last_batch integer NOT NULL DEFAULT 0,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    -- Makes the epoch a key column: the lock that fence() takes then holds off a takeover, but not a renewal.
    UNIQUE (id, epoch),
    UNIQUE (parent_id, kind, subject, step)
);
CREATE UNIQUE INDEX operations_one_at_a_time ON operations (subject) WHERE exclusive AND finished_at IS NULL;
CREATE INDEX operations_unfinished ON operations (service, owner_id) WHERE finished_at IS NULL;
CREATE INDEX ON operations (owner_id, id);
CREATE INDEX ON operations (owner_id, name, id);
CREATE INDEX ON operations (owner_id, state, id);
CREATE INDEX ON operations (owner_id, kind, id);
CREATE INDEX ON operations (subject, id);
CREATE INDEX ON operations (finished_at);

CREATE TABLE events (
    operation_id uuid NOT NULL REFERENCES operations ON DELETE CASCADE,
    -- Counted on the operation's row, whose lock makes events visible in order.
    id bigint NOT NULL,
    at timestamptz NOT NULL,
    subject text,
    status text NOT NULL,
    message text NOT NULL,
    details jsonb,
    PRIMARY KEY (operation_id, id)
);

-- Fails unless the caller still holds the operation, and keeps it from being taken over until the caller commits.
CREATE FUNCTION fence(operation uuid, held_epoch bigint) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
    PERFORM 1 FROM operations WHERE id = operation AND epoch = held_epoch AND finished_at IS NULL FOR KEY SHARE;
    IF NOT FOUND THEN
        RAISE EXCEPTION 'the lease on operation % is lost', operation USING ERRCODE = 'RN001';
    END IF;
    RETURN true;
END
$$;
