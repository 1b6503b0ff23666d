-- Plans that DRIP's clients upload. The gateway writes them.

CREATE TABLE drip_actions (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    -- Also the name of the plans and the provision that are made of it.
    name text NOT NULL,
    files sealed NOT NULL,
    -- No foreign keys: these are a request yet to be made, which is refused if they have gone by then.
    cloud_id uuid,
    key_pair_ids uuid[] NOT NULL,
    script_id uuid,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON drip_actions (owner_id, id);
