-- One owner for each cloud object, the record of what was retained, and sealed addresses. Written by the provisioner.

-- Where an id is unique: in all of a Keystone's cloud ('cloud'), or among one user's objects in a region ('user').
-- Null for a resource that lives in this database alone.
CREATE FUNCTION id_scope(cloud uuid, reach text) RETURNS text LANGUAGE sql STABLE AS $$
    SELECT CASE reach WHEN 'cloud' THEN auth_url WHEN 'user' THEN concat_ws(' ', auth_url, region, user_name) END
    FROM clouds WHERE id = cloud
$$;

-- A create that was answered without an id may or may not have made something, which its marker finds.
UPDATE resources SET resource_id = NULL, state = 'creating' WHERE resource_id = '';

-- Objects are compared by the SHA-256 of their id, because `resource_id` is masked where the id is a secret.
ALTER TABLE resources ADD id_digest bytea, ADD id_scope text;
UPDATE resources SET id_digest = sha256(convert_to(resource_id, 'UTF8')), id_scope = id_scope(cloud_id, CASE
    WHEN kind = 'key_pair' THEN 'user'
    WHEN kind NOT IN ('value', 'random_string', 'wait_handle', 'wait_condition') THEN 'cloud' END);

-- Of several owners, the oldest provision keeps the object. The others go on using it, and get it when that one goes.
UPDATE resources later SET borrowed = true FROM resources earlier
WHERE (later.id_digest, later.kind, later.id_scope) = (earlier.id_digest, earlier.kind, earlier.id_scope)
    AND NOT later.borrowed AND NOT earlier.borrowed
    AND (later.provision_id, later.path, later.generation) > (earlier.provision_id, earlier.path, earlier.generation);

CREATE UNIQUE INDEX resources_one_owner ON resources (id_digest, kind, id_scope) WHERE NOT borrowed;
CREATE INDEX resources_borrowers ON resources (id_digest) WHERE borrowed;

-- Objects that a provision has let go of and left in the cloud. A record outlives its provision and its credentials.
CREATE TABLE retained_objects (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    -- The provision's name.
    name text NOT NULL,
    path text NOT NULL,
    kind text NOT NULL,
    cloud_id uuid REFERENCES clouds ON DELETE SET NULL,
    resource_id text NOT NULL,
    id_digest bytea NOT NULL,
    id_scope text,
    memory sealed NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON retained_objects (owner_id, id);
CREATE INDEX ON retained_objects (id_digest);
CREATE INDEX ON retained_objects (cloud_id);

-- The machines as they are, where `machines` has any of their addresses masked.
ALTER TABLE provisions ADD unmasked_machines sealed;

-- The markers of provisions that were forgotten on purpose. Any other that has no provision was lost with its rows.
CREATE TABLE forgotten_prefixes (prefix text PRIMARY KEY);
