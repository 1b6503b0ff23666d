-- Key pairs, scripts and clouds. The provisioner writes them.

CREATE TABLE key_pairs (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    public_key text NOT NULL,
    fingerprint text NOT NULL,
    private_key sealed,
    labels jsonb NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON key_pairs (owner_id, id);

CREATE TABLE scripts (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    size_bytes integer NOT NULL,
    contents sealed NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON scripts (owner_id, id);

CREATE TABLE clouds (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    -- These three never change: resources are bound to them.
    auth_url text NOT NULL,
    project_id text NOT NULL,
    region text NOT NULL,
    project_name text NOT NULL,
    user_name text NOT NULL,
    -- The login, and the proxy's URL with its password.
    access sealed NOT NULL,
    -- Raised with every change, so that each replica notices that its client is out of date.
    revision bigint NOT NULL DEFAULT 1,
    site jsonb NOT NULL,
    jump_key_pair_id uuid REFERENCES key_pairs,
    warnings text[] NOT NULL,
    labels jsonb NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON clouds (owner_id, id);

-- For providers that Runnel does not drive.
CREATE TABLE foreign_credentials (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    provider text NOT NULL,
    labels jsonb NOT NULL,
    secrets sealed NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON foreign_credentials (owner_id, id);
