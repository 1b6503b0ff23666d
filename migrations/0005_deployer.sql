-- Playbooks, deployments and their results. What belongs to a provision goes with it.

CREATE TABLE playbooks (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    entry text NOT NULL,
    paths text[] NOT NULL,
    files sealed NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON playbooks (owner_id, id);

CREATE TABLE deployments (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    -- One operation may run several deployments, in the order of their ids.
    operation_id uuid REFERENCES operations ON DELETE SET NULL,
    playbook_id uuid REFERENCES playbooks,
    origin_id uuid REFERENCES deployments ON DELETE CASCADE,
    name text NOT NULL,
    kind text NOT NULL,
    state text NOT NULL DEFAULT 'queued' CHECK (state IN ('queued', 'running', 'succeeded', 'failed', 'cancelled')),
    standing boolean NOT NULL,
    -- Shared by the deployments that bring the same thing to different machines.
    series text NOT NULL,
    task sealed NOT NULL,
    -- The machines that it was meant for, once it has started.
    machine_ids text[] NOT NULL DEFAULT '{}',
    error text,
    warnings text[] NOT NULL DEFAULT '{}',
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz
);
CREATE INDEX ON deployments (owner_id, id);
CREATE INDEX ON deployments (owner_id, name, id);
CREATE INDEX ON deployments (owner_id, state, id);
CREATE INDEX ON deployments (provision_id, series);
CREATE INDEX ON deployments (operation_id);
CREATE INDEX ON deployments (playbook_id);
CREATE INDEX ON deployments (origin_id);

-- Written as `running` before a step starts, so that a step is never run twice unknowingly.
CREATE TABLE host_results (
    deployment_id uuid NOT NULL REFERENCES deployments ON DELETE CASCADE,
    machine_id text NOT NULL,
    step text NOT NULL,
    machine text NOT NULL,
    state text NOT NULL,
    exit_status integer,
    stdout text NOT NULL DEFAULT '',
    stderr text NOT NULL DEFAULT '',
    truncated boolean NOT NULL DEFAULT false,
    error text,
    started_at timestamptz NOT NULL DEFAULT now(),
    finished_at timestamptz,
    PRIMARY KEY (deployment_id, machine_id, step)
);

CREATE TABLE ansible_outputs (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL,
    deployment_id uuid NOT NULL REFERENCES deployments ON DELETE CASCADE,
    provision_id uuid NOT NULL,
    host text NOT NULL,
    flavor text,
    play text NOT NULL,
    -- The task's name.
    name text NOT NULL,
    task_number integer NOT NULL,
    location text,
    verdict text NOT NULL,
    -- The module's name and every command that it ran, for searches.
    command text NOT NULL,
    result jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON ansible_outputs (owner_id, id);
CREATE INDEX ON ansible_outputs (deployment_id, id);
CREATE INDEX ON ansible_outputs (owner_id, deployment_id, id);
CREATE INDEX ON ansible_outputs (owner_id, provision_id, id);

CREATE TABLE benchmarks (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    deployment_id uuid REFERENCES deployments ON DELETE SET NULL,
    ansible_output_id uuid REFERENCES ansible_outputs ON DELETE SET NULL,
    cloud_id uuid,
    -- The machine's name.
    name text NOT NULL,
    flavor text,
    figures jsonb NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON benchmarks (owner_id, id);
CREATE INDEX ON benchmarks (deployment_id);
CREATE INDEX ON benchmarks (ansible_output_id);

CREATE TABLE host_keys (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    -- A machine's id, or the address and port of a site's jump host.
    host_id text NOT NULL,
    public_key text NOT NULL,
    -- cloud-init is known to have finished there.
    booted boolean NOT NULL DEFAULT false,
    pinned_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (provision_id, host_id)
);

-- What has been done of a template's software node on a machine, and how to undo it.
CREATE TABLE installed_nodes (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    node text NOT NULL,
    machine_id text NOT NULL,
    record sealed NOT NULL,
    PRIMARY KEY (provision_id, node, machine_id)
);

-- The machines that Runnel made join a cluster. Only a machine listed here is ever made to leave a cluster.
CREATE TABLE cluster_members (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    kind text NOT NULL,
    machine_id text NOT NULL,
    manager boolean NOT NULL,
    PRIMARY KEY (provision_id, kind, machine_id)
);
