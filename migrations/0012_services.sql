-- What load balancers, object storage and scaling policies need. Written by the provisioner.

-- A container's id is its name, which is unique among one project's objects in a region ('project').
CREATE OR REPLACE FUNCTION id_scope(cloud uuid, reach text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE reach
        WHEN 'cloud' THEN auth_url
        WHEN 'user' THEN concat_ws(' ', auth_url, region, user_name)
        WHEN 'project' THEN concat_ws(' ', auth_url, region, project_id) END
    FROM clouds WHERE id = cloud
$$;

-- The last scaling that a policy started for each group. It is committed with its operation.
CREATE TABLE cooldowns (
    provision_id uuid NOT NULL REFERENCES provisions ON DELETE CASCADE,
    group_path text NOT NULL,
    -- No foreign key: old operations are pruned.
    operation_id uuid NOT NULL,
    -- How long after the operation's end the group is left alone.
    seconds bigint NOT NULL,
    PRIMARY KEY (provision_id, group_path)
);
