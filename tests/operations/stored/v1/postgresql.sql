CREATE TABLE bpmnkit_api_keys (
	digest TEXT COLLATE "C" NOT NULL,
	id TEXT COLLATE "C" NOT NULL,
	name TEXT COLLATE "C" NOT NULL,
	created_at BIGINT NOT NULL,
	PRIMARY KEY (digest)
);

CREATE TABLE bpmnkit_blobs (
	id TEXT COLLATE "C" NOT NULL,
	text TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_correlations (
	id TEXT COLLATE "C" NOT NULL,
	instance_id TEXT COLLATE "C" NOT NULL,
	segment TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_definitions (
	id TEXT COLLATE "C" NOT NULL,
	process TEXT COLLATE "C" NOT NULL,
	version INTEGER NOT NULL,
	name TEXT,
	version_tag TEXT COLLATE "C",
	deployment_id TEXT COLLATE "C" NOT NULL,
	file TEXT NOT NULL,
	digest TEXT COLLATE "C" NOT NULL,
	draft BOOLEAN NOT NULL,
	history_ttl BIGINT,
	suspended BOOLEAN NOT NULL,
	deployed_at BIGINT NOT NULL,
	PRIMARY KEY (id)
);

CREATE UNIQUE INDEX bpmnkit_definitions_version ON bpmnkit_definitions (process, version);

CREATE TABLE bpmnkit_deployments (
	id TEXT COLLATE "C" NOT NULL,
	deployed_at BIGINT NOT NULL,
	members TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_flags (
	id TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_history (
	instance_id TEXT COLLATE "C" NOT NULL,
	id TEXT COLLATE "C" NOT NULL,
	at BIGINT NOT NULL,
	actor TEXT COLLATE "C",
	events TEXT NOT NULL,
	PRIMARY KEY (instance_id, id)
);

CREATE TABLE bpmnkit_inbox (
	id TEXT COLLATE "C" NOT NULL,
	name TEXT COLLATE "C" NOT NULL,
	message_id TEXT COLLATE "C",
	key TEXT COLLATE "C",
	business_key TEXT COLLATE "C",
	instance_id TEXT COLLATE "C",
	shape TEXT COLLATE "C" NOT NULL,
	address TEXT COLLATE "C" NOT NULL,
	match TEXT,
	variables TEXT,
	status TEXT COLLATE "C" NOT NULL,
	receiver TEXT COLLATE "C",
	published_at BIGINT NOT NULL,
	ends_at BIGINT NOT NULL,
	look_at BIGINT NOT NULL,
	PRIMARY KEY (id),
	UNIQUE (key),
	UNIQUE (receiver)
);

CREATE INDEX bpmnkit_inbox_ended ON bpmnkit_inbox (ends_at) WHERE status != 'waiting';

CREATE INDEX bpmnkit_inbox_instance ON bpmnkit_inbox (instance_id) WHERE status != 'waiting';

CREATE INDEX bpmnkit_inbox_look ON bpmnkit_inbox (look_at) WHERE status = 'waiting';

CREATE INDEX bpmnkit_inbox_unclaimed ON bpmnkit_inbox (name, shape, address, id) WHERE status = 'waiting' AND receiver IS NULL;

CREATE TABLE bpmnkit_instances (
	id TEXT COLLATE "C" NOT NULL,
	definition_id TEXT COLLATE "C" NOT NULL,
	root_id TEXT COLLATE "C" NOT NULL,
	parent_id TEXT COLLATE "C",
	business_key TEXT COLLATE "C",
	status TEXT COLLATE "C" NOT NULL,
	suspended BOOLEAN NOT NULL,
	started_at BIGINT NOT NULL,
	started_by TEXT COLLATE "C",
	state TEXT NOT NULL,
	version BIGINT NOT NULL,
	ended_at BIGINT,
	PRIMARY KEY (id)
);

CREATE INDEX bpmnkit_instances_active ON bpmnkit_instances (definition_id, id) WHERE ended_at IS NULL;

CREATE INDEX bpmnkit_instances_business_key ON bpmnkit_instances (business_key) WHERE business_key IS NOT NULL;

CREATE INDEX bpmnkit_instances_called ON bpmnkit_instances (root_id) WHERE parent_id IS NOT NULL;

CREATE INDEX bpmnkit_instances_ended ON bpmnkit_instances (definition_id, ended_at) WHERE ended_at IS NOT NULL;

CREATE TABLE bpmnkit_jobs (
	id TEXT COLLATE "C" NOT NULL,
	kind TEXT COLLATE "C" NOT NULL,
	queue TEXT COLLATE "C" NOT NULL,
	instance_id TEXT COLLATE "C",
	segment TEXT COLLATE "C" NOT NULL,
	definition_id TEXT COLLATE "C" NOT NULL,
	element_id TEXT COLLATE "C" NOT NULL,
	priority BIGINT NOT NULL,
	due_at BIGINT NOT NULL,
	exclusive BOOLEAN NOT NULL,
	retries INTEGER NOT NULL,
	created_at BIGINT NOT NULL,
	status TEXT COLLATE "C" NOT NULL,
	payload TEXT,
	lease TEXT COLLATE "C",
	lease_until BIGINT,
	failures INTEGER NOT NULL,
	lapses INTEGER NOT NULL,
	error_type TEXT,
	error TEXT,
	traceback TEXT,
	trace TEXT,
	PRIMARY KEY (id)
);

CREATE INDEX bpmnkit_jobs_instance ON bpmnkit_jobs (instance_id, status);

CREATE INDEX bpmnkit_jobs_other ON bpmnkit_jobs (status, due_at) WHERE status != 'ready';

CREATE INDEX bpmnkit_jobs_ready ON bpmnkit_jobs (queue, priority DESC, due_at, id) WHERE status = 'ready';

CREATE TABLE bpmnkit_operations (
	id TEXT COLLATE "C" NOT NULL,
	at BIGINT NOT NULL,
	actor TEXT COLLATE "C",
	action TEXT COLLATE "C" NOT NULL,
	reason TEXT,
	details TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_outbox_keys (
	id TEXT COLLATE "C" NOT NULL,
	sent_at BIGINT NOT NULL,
	PRIMARY KEY (id)
);

CREATE INDEX bpmnkit_outbox_keys_age ON bpmnkit_outbox_keys (sent_at);

CREATE TABLE bpmnkit_passes (
	digest TEXT COLLATE "C" NOT NULL,
	key_id TEXT COLLATE "C",
	claims TEXT,
	ends_at BIGINT NOT NULL,
	PRIMARY KEY (digest)
);

CREATE TABLE bpmnkit_resources (
	digest TEXT COLLATE "C" NOT NULL,
	content BYTEA NOT NULL,
	PRIMARY KEY (digest)
);

CREATE TABLE bpmnkit_schema (
	id TEXT COLLATE "C" NOT NULL,
	version INTEGER NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_segments (
	id TEXT COLLATE "C" NOT NULL,
	state TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_signing_secrets (
	id TEXT COLLATE "C" NOT NULL,
	secret TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_starts (
	id TEXT COLLATE "C" NOT NULL,
	instance_id TEXT COLLATE "C" NOT NULL,
	definition_id TEXT COLLATE "C",
	status TEXT COLLATE "C",
	started_at BIGINT,
	ended_at BIGINT,
	PRIMARY KEY (id)
);

CREATE INDEX bpmnkit_starts_instance ON bpmnkit_starts (instance_id);

CREATE INDEX bpmnkit_starts_purged ON bpmnkit_starts (ended_at) WHERE ended_at IS NOT NULL;

CREATE TABLE bpmnkit_subscriptions (
	id TEXT COLLATE "C" NOT NULL,
	instance_id TEXT COLLATE "C",
	segment TEXT COLLATE "C" NOT NULL,
	definition_id TEXT COLLATE "C" NOT NULL,
	element_id TEXT COLLATE "C" NOT NULL,
	kind TEXT COLLATE "C" NOT NULL,
	name TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (id)
);

CREATE INDEX bpmnkit_subscriptions_apart ON bpmnkit_subscriptions (instance_id, element_id, id) WHERE segment != '';

CREATE INDEX bpmnkit_subscriptions_instance ON bpmnkit_subscriptions (instance_id, segment);

CREATE INDEX bpmnkit_subscriptions_name ON bpmnkit_subscriptions (name, kind, id);

CREATE TABLE bpmnkit_suspensions (
	id TEXT COLLATE "C" NOT NULL,
	since BIGINT NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_task_audit (
	task_id TEXT COLLATE "C" NOT NULL,
	id TEXT COLLATE "C" NOT NULL,
	version INTEGER NOT NULL,
	at BIGINT NOT NULL,
	action TEXT COLLATE "C" NOT NULL,
	actor TEXT COLLATE "C",
	facts TEXT NOT NULL,
	PRIMARY KEY (task_id, id)
);

CREATE TABLE bpmnkit_task_queues (
	id TEXT COLLATE "C" NOT NULL,
	task_id TEXT COLLATE "C" NOT NULL,
	PRIMARY KEY (id)
);

CREATE TABLE bpmnkit_task_receipts (
	task_id TEXT COLLATE "C" NOT NULL,
	id TEXT COLLATE "C" NOT NULL,
	request TEXT COLLATE "C" NOT NULL,
	state TEXT NOT NULL,
	PRIMARY KEY (task_id, id)
);

CREATE TABLE bpmnkit_tasks (
	id TEXT COLLATE "C" NOT NULL,
	instance_id TEXT COLLATE "C" NOT NULL,
	type TEXT COLLATE "C" NOT NULL,
	attributes TEXT NOT NULL,
	definition_id TEXT COLLATE "C" NOT NULL,
	element_id TEXT COLLATE "C" NOT NULL,
	sla_status TEXT COLLATE "C",
	ended_at BIGINT,
	status TEXT COLLATE "C" NOT NULL,
	assignee TEXT COLLATE "C",
	priority BIGINT NOT NULL,
	due_at BIGINT,
	deadline BIGINT,
	audience TEXT NOT NULL,
	version INTEGER NOT NULL,
	state TEXT NOT NULL,
	PRIMARY KEY (id)
);

CREATE INDEX bpmnkit_tasks_instance ON bpmnkit_tasks (instance_id, id);

CREATE INDEX bpmnkit_tasks_open ON bpmnkit_tasks (id) WHERE ended_at IS NULL;

CREATE INDEX bpmnkit_tasks_sla ON bpmnkit_tasks (sla_status, id) WHERE sla_status IS NOT NULL;

CREATE OR REPLACE FUNCTION bpmnkit_expect(holds boolean) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
        IF NOT holds THEN RAISE 'bpmnkit: another step was first; this one is replayed' USING ERRCODE = 'BK001'; END IF;
        RETURN holds;
    END $$;

ALTER TABLE bpmnkit_instances SET (fillfactor = 70);

ALTER TABLE bpmnkit_jobs SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 10000)
