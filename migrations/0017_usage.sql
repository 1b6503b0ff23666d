-- What ran when, what it cost at the time, and how much a project may use.

-- What a row's object is charged for: `{}` for nothing. Null in a row that has not been metered yet.
ALTER TABLE resources ADD meter jsonb;
CREATE INDEX resources_unmetered ON resources (provision_id) WHERE meter IS NULL;

-- A time for which one object had one size. Names are copied, so that it outlives all that it names but its owner.
CREATE TABLE usage_spans (
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    provision_id uuid NOT NULL,
    provision_name text NOT NULL,
    -- Who first applied the provision.
    user_name text NOT NULL,
    cloud_id uuid NOT NULL,
    cloud_name text NOT NULL,
    id_digest bytea NOT NULL,
    item jsonb NOT NULL,
    started_at timestamptz NOT NULL,
    ended_at timestamptz
);
CREATE INDEX ON usage_spans (owner_id, ended_at);
CREATE INDEX ON usage_spans (cloud_id, ended_at);
CREATE INDEX ON usage_spans (provision_id, id_digest) WHERE ended_at IS NULL;

-- In the statement that changes the row, so that no kill can part the two.
CREATE FUNCTION record_usage() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF (OLD.meter -> 'item', OLD.id_digest, OLD.cloud_id, OLD.borrowed)
        IS NOT DISTINCT FROM (NEW.meter -> 'item', NEW.id_digest, NEW.cloud_id, NEW.borrowed) THEN
        RETURN NULL;
    END IF;
    IF OLD.meter ? 'item' THEN
        UPDATE usage_spans SET ended_at = greatest(now(), started_at)
        WHERE (provision_id, id_digest) = (OLD.provision_id, OLD.id_digest) AND ended_at IS NULL;
    END IF;
    IF NEW.meter ? 'item' AND NOT NEW.borrowed AND NEW.id_digest IS NOT NULL THEN
        INSERT INTO usage_spans
        SELECT p.owner_id, p.id, p.name,
            coalesce((SELECT actor_name FROM history WHERE provision_id = p.id AND actor_name IS NOT NULL
                      ORDER BY number LIMIT 1),
                     (SELECT username FROM users WHERE id = p.owner_id), (SELECT name FROM teams WHERE id = p.owner_id)),
            c.id, c.name, NEW.id_digest, NEW.meter -> 'item',
            -- An object from before there was a ledger counts from its creation.
            CASE WHEN TG_OP = 'UPDATE' AND OLD.meter IS NULL
                THEN least(now(), greatest(p.created_at, (NEW.meter ->> 'createdAt')::timestamptz)) ELSE now() END
        FROM provisions p, clouds c WHERE p.id = NEW.provision_id AND c.id = NEW.cloud_id;
    END IF;
    RETURN NULL;
END
$$;
CREATE TRIGGER usage AFTER INSERT OR UPDATE OR DELETE ON resources FOR EACH ROW EXECUTE FUNCTION record_usage();

-- Each cloud's prices from a time on; null from when it had none.
CREATE TABLE price_changes (
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    cloud_id uuid NOT NULL,
    prices jsonb,
    changed_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
CREATE INDEX ON price_changes (cloud_id, changed_at);
INSERT INTO price_changes (owner_id, cloud_id, prices, changed_at) SELECT owner_id, cloud_id, prices, created_at FROM price_lists;

CREATE FUNCTION record_prices() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    -- A list also goes when its owner does.
    INSERT INTO price_changes (owner_id, cloud_id, prices)
    SELECT id, coalesce(NEW.cloud_id, OLD.cloud_id), NEW.prices FROM owners WHERE id = coalesce(NEW.owner_id, OLD.owner_id);
    RETURN NULL;
END
$$;
CREATE TRIGGER prices AFTER INSERT OR UPDATE OF prices OR DELETE ON price_lists
    FOR EACH ROW EXECUTE FUNCTION record_prices();

CREATE TABLE allocations (
    -- Its cloud's id and name.
    id uuid PRIMARY KEY REFERENCES clouds ON DELETE CASCADE,
    name text NOT NULL,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    amount double precision NOT NULL,
    -- Null for core hours.
    currency text,
    starts_at timestamptz NOT NULL,
    -- How many of the two warnings have been published: that it is low, and that it is spent.
    warnings smallint NOT NULL DEFAULT 0,
    next_check timestamptz NOT NULL DEFAULT now(),
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON allocations (owner_id, id);
CREATE INDEX ON allocations (next_check);
