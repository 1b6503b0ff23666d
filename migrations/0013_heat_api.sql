-- What Heat's API keeps beside a provision. The gateway writes it.

-- A provision that has no row here is a stack all the same, under its own id and with no settings.
CREATE TABLE heat_stacks (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    cloud_id uuid NOT NULL,
    name text NOT NULL,
    -- No foreign keys: a deleted stack still answers to its id, until its operations are pruned.
    provision_id uuid NOT NULL UNIQUE,
    plan_id uuid NOT NULL,
    settings jsonb NOT NULL,
    created_at timestamptz NOT NULL
);
CREATE INDEX ON heat_stacks (owner_id, cloud_id);

-- The checks, suspends and resumes. One that had nothing to do has no operation.
CREATE TABLE heat_actions (
    id uuid PRIMARY KEY,
    provision_id uuid NOT NULL REFERENCES heat_stacks (provision_id) ON DELETE CASCADE,
    verb text NOT NULL,
    operation_id uuid UNIQUE REFERENCES operations ON DELETE CASCADE,
    created_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON heat_actions (provision_id);

-- Software configs and deployments that clients make outside any stack.
CREATE TABLE heat_documents (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    cloud_id uuid NOT NULL REFERENCES clouds ON DELETE CASCADE,
    kind text NOT NULL,
    document sealed NOT NULL
);
CREATE INDEX ON heat_documents (cloud_id, kind, id);
CREATE INDEX ON heat_documents (owner_id);
