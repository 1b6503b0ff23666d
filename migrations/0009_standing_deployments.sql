-- Standing deployments become explicit: `standing` now marks exactly the one of each name that new machines get.

ALTER TABLE deployments
    -- Declared under its name, and yet to succeed. When it has, it becomes the standing one.
    ADD pending boolean NOT NULL DEFAULT false,
    -- When a deployment of its name first succeeded, which is its place in the order.
    ADD standing_since timestamptz,
    ADD new_machines_only boolean NOT NULL DEFAULT false,
    -- A digest of what it read of the provision.
    ADD inputs text,
    -- Set only while it is standing or pending.
    ADD script_id uuid REFERENCES scripts;
CREATE INDEX ON deployments (script_id) WHERE script_id IS NOT NULL;
CREATE INDEX ON deployments (provision_id) WHERE finished_at IS NULL;

-- These playbooks were sent to run once on each machine, and may not be safe to run again.
UPDATE deployments SET new_machines_only = true WHERE standing AND kind = 'playbook';
UPDATE deployments SET standing = false, pending = finished_at IS NULL WHERE standing AND state <> 'succeeded';
UPDATE deployments SET standing = versions.is_latest, standing_since = versions.since
FROM (SELECT id, min(created_at) OVER of_name AS since, row_number() OVER (of_name ORDER BY id DESC) = 1 AS is_latest
      FROM deployments WHERE standing WINDOW of_name AS (PARTITION BY provision_id, kind, name)) versions
WHERE versions.id = deployments.id;

-- Changes whenever a provision changes in a way that its software may depend on.
CREATE FUNCTION software_basis(provision provisions) RETURNS bigint LANGUAGE sql STABLE
AS $$ SELECT hashtextextended(concat(provision.revision, provision.machines, provision.outputs), 0) $$;

-- How each provision's software stands. The deployer writes it, and the provisioner shows it.
CREATE TABLE software_reports (
    provision_id uuid PRIMARY KEY REFERENCES provisions ON DELETE CASCADE,
    -- It counts only while this is the provision's `software_basis`.
    basis bigint,
    conditions jsonb NOT NULL
);

CREATE TABLE fetched_files (
    deployment_id uuid NOT NULL REFERENCES deployments ON DELETE CASCADE,
    number integer NOT NULL,
    path text NOT NULL,
    size_bytes integer NOT NULL,
    contents sealed NOT NULL,
    PRIMARY KEY (deployment_id, number),
    UNIQUE (deployment_id, path)
);

-- The names of the machines that were not running at the last apply or drift check. The provisioner writes it.
ALTER TABLE provisions ADD stopped_machines text[] NOT NULL DEFAULT '{}';
