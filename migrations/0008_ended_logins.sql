-- Login tokens that were signed out of. A row is needed only until its token would have expired.
CREATE TABLE ended_logins (
    -- Of the token's header and claims.
    digest bytea PRIMARY KEY,
    user_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    expires_at timestamptz NOT NULL
);

-- Tells the user's event streams to check again whether they may go on.
CREATE FUNCTION announce_ended_login() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    PERFORM pg_notify('runnel', NEW.user_id::text);
    RETURN NULL;
END
$$;
CREATE TRIGGER standing AFTER INSERT ON ended_logins FOR EACH ROW EXECUTE FUNCTION announce_ended_login();
