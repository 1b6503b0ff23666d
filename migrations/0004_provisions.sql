-- Provisions, their resources, and what is needed to lose none of them. Written by the provisioner.

CREATE TABLE provisions (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners,
    name text NOT NULL,
    state text NOT NULL CHECK (state IN ('applying', 'ready', 'failed', 'destroying')),
    -- Null for registered machines.
    cloud_id uuid REFERENCES clouds,
    -- What its resources' markers begin with.
    prefix text NOT NULL UNIQUE,
    public_key text NOT NULL,
    private_key sealed NOT NULL,
    revision integer NOT NULL DEFAULT 0,
    plan_id uuid REFERENCES plans,
    good_revision integer,
    last_good_plan_id uuid REFERENCES plans,
    -- No foreign key: old operations are pruned.
    operation_id uuid,
    protected boolean NOT NULL DEFAULT false,
    script_id uuid REFERENCES scripts,
    -- Whether the deployer has to hear of machines that come and go.
    deployed boolean NOT NULL DEFAULT false,
    -- Sensitive values are masked in these three.
    outputs jsonb NOT NULL DEFAULT '{}',
    machines jsonb NOT NULL DEFAULT '[]',
    drift jsonb,
    drift_schedule jsonb,
    next_drift_check timestamptz,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON provisions (owner_id, id);
CREATE INDEX ON provisions (owner_id, state, id);
CREATE INDEX ON provisions (script_id) WHERE script_id IS NOT NULL;
CREATE INDEX ON provisions (cloud_id);
CREATE INDEX ON provisions (plan_id);
CREATE INDEX ON provisions (last_good_plan_id);
CREATE INDEX ON provisions (next_drift_check) WHERE next_drift_check IS NOT NULL;

-- The stored key pairs that a provision installs on its machines, or logs in with.
CREATE TABLE provision_keys (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    key_pair_id uuid NOT NULL REFERENCES key_pairs,
    installed boolean NOT NULL,
    PRIMARY KEY (provision_id, key_pair_id, installed)
);
CREATE INDEX ON provision_keys (key_pair_id);

CREATE TABLE revisions (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    number integer NOT NULL,
    plan_id uuid NOT NULL,
    operation_id uuid,
    state text NOT NULL,
    -- A copy, so that work can go on while the planner is away. Kept for the current and the last good revision.
    plan sealed,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (provision_id, number)
);
CREATE INDEX ON revisions (plan_id);

CREATE TABLE previews (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    plan_id uuid NOT NULL REFERENCES plans ON DELETE CASCADE,
    -- The provision as it stood. No foreign key: a preview of a provision that is gone is merely stale.
    provision_id uuid,
    revision integer NOT NULL,
    document sealed NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON previews (owner_id, id);
CREATE INDEX ON previews (owner_id, name, id);
CREATE INDEX ON previews (created_at);
CREATE INDEX ON previews (plan_id);

-- A row is written before its resource is asked for, and deleted after the resource is seen to be gone.
CREATE TABLE resources (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    path text NOT NULL,
    generation integer NOT NULL,
    kind text NOT NULL,
    cloud_id uuid NOT NULL REFERENCES clouds,
    resource_id text,
    state text NOT NULL CHECK (state IN ('creating', 'ready', 'deleting')),
    borrowed boolean NOT NULL,
    depends_on text[] NOT NULL,
    memory sealed NOT NULL,
    error text,
    PRIMARY KEY (provision_id, path, generation)
);
CREATE INDEX ON resources (resource_id);
CREATE INDEX ON resources (cloud_id);

-- One row for each create request whose outcome is not known. It outlives its resource and its provision.
CREATE TABLE tombstones (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners,
    -- The provision's name, and until when the tombstone stays, for whoever is refused a delete because of it.
    name text NOT NULL,
    provision_id uuid NOT NULL,
    prefix text NOT NULL,
    path text NOT NULL,
    generation integer NOT NULL,
    kind text NOT NULL,
    cloud_id uuid NOT NULL REFERENCES clouds,
    -- For a kind that cannot carry a marker.
    natural_id text,
    memory sealed NOT NULL,
    -- Objects that were retained, and so are no longer ours to remove.
    spared_ids text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    next_sweep timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON tombstones (provision_id, path, generation);
CREATE INDEX ON tombstones (next_sweep);

CREATE TABLE signals (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    handle uuid NOT NULL,
    id text NOT NULL,
    signal sealed NOT NULL,
    succeeded boolean NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (handle, id)
);
CREATE INDEX ON signals (provision_id);
