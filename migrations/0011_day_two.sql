-- Power, timers, and provisions that read each other's outputs. Written by the provisioner.

ALTER TABLE provisions
    -- While this is set, nothing in the cloud is changed. It is the reason, in words.
    ADD held_by text,
    -- The servers that are to be stopped or shelved, by path.
    ADD wanted_power jsonb NOT NULL DEFAULT '{}',
    -- Each machine's power at the last operation or drift check.
    ADD actual_power jsonb NOT NULL DEFAULT '[]',
    ADD expires_at timestamptz,
    ADD expiry_action text NOT NULL DEFAULT 'shelve' CHECK (expiry_action IN ('shelve', 'destroy')),
    ADD expired boolean NOT NULL DEFAULT false,
    -- Null once notice has been given.
    ADD expiry_notice_at timestamptz,
    ADD hours jsonb,
    ADD hours_change_at timestamptz,
    -- When to try again what a timer could not get done.
    ADD power_retry_at timestamptz,
    -- A salted digest of each output. Null where the outputs have not been stored since this column came.
    ADD output_digests jsonb;

CREATE FUNCTION next_timer(expired boolean, expiry timestamptz, notice timestamptz, hours timestamptz, retry timestamptz)
RETURNS timestamptz LANGUAGE sql IMMUTABLE
AS $$ SELECT least(CASE WHEN NOT expired THEN expiry END, notice, hours, retry) $$;
CREATE INDEX provisions_timers ON provisions (next_timer(expired, expires_at, expiry_notice_at, hours_change_at, power_retry_at));

UPDATE provisions SET actual_power = (
    SELECT coalesce(jsonb_agg(jsonb_build_object(
        'name', machine ->> 'name', 'server', machine ->> 'name',
        'power', CASE WHEN machine ->> 'name' = ANY(stopped_machines) THEN 'stopped' ELSE 'running' END)), '[]')
    FROM jsonb_array_elements(machines) machine)
WHERE cloud_id IS NOT NULL;

-- The outputs of other provisions that a provision was applied with. A destroy of the base is refused; a forget is not.
CREATE TABLE output_reads (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    base_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    output text NOT NULL,
    -- As in the base's `output_digests`.
    digest text NOT NULL,
    -- The revision that last read it. The row goes once a later one has been applied whole.
    revision integer NOT NULL,
    PRIMARY KEY (provision_id, base_id, output)
);
CREATE INDEX ON output_reads (base_id);
