-- Who asked for what. Names are copied, so that the record outlives the user, the token and the operation.
ALTER TABLE operations ADD actor_name text, ADD token_name text, ADD summary text;
UPDATE operations SET actor_name = username FROM users WHERE users.id = actor_id;

-- Each revision of each provision, and its end. It has no foreign key to either, and outlives both.
CREATE TABLE history (
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    provision_id uuid NOT NULL,
    name text NOT NULL,
    number integer NOT NULL,
    plan_id uuid NOT NULL,
    operation_id uuid,
    state text NOT NULL,
    actor_name text,
    token_name text,
    summary text,
    created_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (provision_id, number)
);
CREATE INDEX ON history (owner_id, name, created_at);

INSERT INTO history
SELECT p.owner_id, p.id, p.name, r.number, r.plan_id, r.operation_id, r.state, o.actor_name, NULL, NULL, r.created_at
FROM revisions r JOIN provisions p ON p.id = r.provision_id LEFT JOIN operations o ON o.id = r.operation_id;

CREATE FUNCTION record_revision() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO history
    SELECT p.owner_id, p.id, p.name, NEW.number, NEW.plan_id, NEW.operation_id, NEW.state,
        o.actor_name, o.token_name, CASE WHEN NEW.operation_id IS NULL THEN 'recover ' || p.name ELSE o.summary END,
        NEW.created_at
    FROM provisions p LEFT JOIN operations o ON o.id = NEW.operation_id WHERE p.id = NEW.provision_id
    ON CONFLICT (provision_id, number) DO UPDATE SET state = excluded.state;
    RETURN NULL;
END
$$;
CREATE TRIGGER history AFTER INSERT OR UPDATE OF state ON revisions FOR EACH ROW EXECUTE FUNCTION record_revision();

-- A provision is deleted by the destroy or the forget that holds it, just before that ends.
CREATE FUNCTION record_end() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO history
    SELECT OLD.owner_id, OLD.id, OLD.name, OLD.revision + 1, OLD.plan_id, id, 'succeeded', actor_name, token_name, summary,
        created_at
    FROM operations WHERE subject = OLD.id AND exclusive AND finished_at IS NULL AND OLD.plan_id IS NOT NULL
    ON CONFLICT DO NOTHING;
    RETURN NULL;
END
$$;
CREATE TRIGGER history AFTER DELETE ON provisions FOR EACH ROW EXECUTE FUNCTION record_end();
