-- Templates, price lists and plans. The planner writes them.

CREATE TABLE templates (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    dialect text NOT NULL,
    entry text NOT NULL,
    files text[] NOT NULL,
    description text,
    resources jsonb NOT NULL,
    parameters jsonb NOT NULL,
    diagnostics jsonb NOT NULL,
    -- The files themselves: people write passwords into templates.
    source sealed NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON templates (owner_id, id);

CREATE TABLE price_lists (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    -- Its cloud's.
    name text NOT NULL,
    cloud_id uuid NOT NULL UNIQUE REFERENCES clouds ON DELETE CASCADE,
    prices jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON price_lists (owner_id, id);

CREATE TABLE plans (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    -- The provision's, so not unique.
    name text NOT NULL,
    template_id uuid REFERENCES templates,
    -- A record of the past, with no foreign key: a plan in a provision's history must not pin retired credentials.
    cloud_id uuid NOT NULL,
    -- The id of every cloud that the topology names, by name.
    clouds jsonb NOT NULL,
    previous_plan_id uuid REFERENCES plans ON DELETE SET NULL,
    -- The version of the topology's stored form.
    format integer NOT NULL,
    topology sealed NOT NULL,
    -- With its parameters and its inline template, for planning it again.
    request sealed NOT NULL,
    -- The choices that the next plan keeps.
    memory jsonb NOT NULL,
    summary jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON plans (owner_id, id);
CREATE INDEX ON plans (owner_id, name, id);
CREATE INDEX ON plans (created_at);
CREATE INDEX ON plans (template_id);
CREATE INDEX ON plans (previous_plan_id);
