-- Launchers, narrow tokens, outside identities, invitations and offerings. The gateway writes them.

ALTER TABLE team_members
    DROP CONSTRAINT team_members_role_check,
    ADD CHECK (role IN ('launcher', 'viewer', 'operator')),
    -- The operator's rules gave it, so each sign-in renews or ends it.
    ADD from_claims boolean NOT NULL DEFAULT false;
CREATE TRIGGER standing_changed AFTER UPDATE OF role ON team_members
    FOR EACH ROW EXECUTE FUNCTION announce_standing('user_id');

-- The provision is held by name, since the token may be what makes it.
ALTER TABLE api_tokens
    ADD plan_only boolean NOT NULL DEFAULT false,
    ADD provision text,
    ADD provision_owner uuid REFERENCES owners ON DELETE CASCADE,
    ADD CHECK ((provision IS NULL) = (provision_owner IS NULL));

ALTER TABLE users
    ALTER password_hash DROP NOT NULL,
    ADD issuer text,
    ADD subject text,
    -- An invitation let them in, so they need no claim that admits them.
    ADD invited boolean NOT NULL DEFAULT false,
    ADD UNIQUE (issuer, subject);

CREATE TABLE invitations (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES teams ON DELETE CASCADE,
    name text NOT NULL,
    digest bytea NOT NULL UNIQUE,
    role text NOT NULL CHECK (role IN ('launcher', 'viewer', 'operator')),
    inviter_id uuid NOT NULL REFERENCES users ON DELETE CASCADE,
    uses_left integer NOT NULL CHECK (uses_left >= 0),
    expires_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON invitations (owner_id, id);

-- Browsers that have been sent to the identity provider and have yet to come back.
CREATE TABLE sign_ins (
    state_digest bytea PRIMARY KEY,
    -- Of a secret that only the browser which began it has.
    secret_digest bytea NOT NULL,
    client text NOT NULL,
    -- The nonce, the PKCE verifier and the invitation.
    request sealed NOT NULL,
    expires_at timestamptz NOT NULL
);

-- Command lines that wait for someone to approve them in a browser.
CREATE TABLE device_logins (
    digest bytea PRIMARY KEY,
    user_code text NOT NULL UNIQUE,
    client text NOT NULL,
    -- Who approved it, and their `session_generation` at the time.
    user_id uuid REFERENCES users ON DELETE CASCADE,
    generation integer,
    expires_at timestamptz NOT NULL
);

CREATE TABLE offerings (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners ON DELETE CASCADE,
    name text NOT NULL,
    cloud_id uuid NOT NULL REFERENCES clouds,
    -- The newest of its versions.
    version integer NOT NULL,
    description text,
    limits jsonb NOT NULL,
    open boolean NOT NULL DEFAULT true,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON offerings (owner_id, id);
CREATE INDEX ON offerings (cloud_id);

CREATE TABLE offering_versions (
    offering_id uuid NOT NULL REFERENCES offerings ON DELETE CASCADE,
    number integer NOT NULL,
    -- What launchers see: the questions and the cost.
    summary jsonb NOT NULL,
    -- The template, the fixed parameters and the deployments.
    definition sealed NOT NULL,
    PRIMARY KEY (offering_id, number)
);

-- A launch goes with its provision, whether a launcher, an operator or a timer destroys that.
CREATE TABLE launches (
    id uuid PRIMARY KEY,
    owner_id uuid NOT NULL REFERENCES owners,
    -- Also its provision's.
    name text NOT NULL,
    offering_id uuid NOT NULL REFERENCES offerings,
    user_id uuid NOT NULL REFERENCES users,
    version integer NOT NULL,
    -- The version whose deployments have all succeeded.
    deployed_version integer,
    answers sealed NOT NULL,
    key_pair_id uuid REFERENCES key_pairs ON DELETE SET NULL,
    provision_id uuid UNIQUE REFERENCES provisions ON DELETE CASCADE,
    operation_id uuid REFERENCES operations ON DELETE SET NULL,
    -- What that operation does.
    task text NOT NULL CHECK (task IN ('launch', 'update', 'power', 'destroy')),
    -- Why it failed, in words that tell a launcher nothing of the cloud.
    failure text,
    cost jsonb,
    expires_at timestamptz NOT NULL,
    created_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (owner_id, name)
);
CREATE INDEX ON launches (owner_id, id);
CREATE INDEX ON launches (offering_id);
CREATE INDEX ON launches (user_id);
CREATE INDEX ON launches (operation_id);
CREATE INDEX ON launches (key_pair_id);
