-- A job under way, as schema 4 and protocol 1 stored it: A waits for a second attempt, B is leased,
-- and C is untouched.
INSERT INTO jobs (project, label, priority, submitter, request_digest, state, submitted_at_ms, planned)
VALUES ('shop', '', 0, 1, '', 'running', 0, 3);

INSERT INTO job_specs VALUES (1,
'{"job":{"project":"shop","suites":[{"module":"","execution":"","launch":{"java_version":17},
"classes":[{"name":"A"},{"name":"B"},{"name":"C"}],"build_forks":1,"retries":0,"timeout_us":null}],
"isolation":"reset","workers":4096,"audit":false,"fail_fast":false},
"listings":[],"outputs":[],"requires":[],"priority":0,"label":""}',
'{"order":[{"suite":0,"class":0},{"suite":0,"class":1},{"suite":0,"class":2}],"urgent":1,"past":[[
{"duration":{"secs":1,"nanos":0},"failed":true,"retires":false,"needs_fresh_jvm":false},
{"duration":null,"failed":false,"retires":false,"needs_fresh_jvm":false},
{"duration":null,"failed":false,"retires":false,"needs_fresh_jvm":false}]],
"brief_suites":[false],"collisions":{}}');

INSERT INTO queue VALUES (1, 0,
'{"job":1,"project":"shop","priority":0,"needs":{"jdks":[17],"labels":[]},"shunned":[],"last_trouble":null,
"waiting":2,"waiting_us":1000000,"workers":1,"room":2,"served_at_ms":0}',
'{"backlog":{"again":[{"unit":0,"attempt":2}],"urgent":1,"lanes":[1],"untouched":1,"untouched_us":1000000},
"leased":1,"crew":{"last_shift":1,"highest_fork":1,"free_forks":[],"staying":1,"served_at_ms":0},
"troubles":{"last":null,"mishaps":{},"setbacks":0,"setback_at_ms":0,"refusals":0,"has_had_result":true},
"hints":{"streaks":{},"paces_us":{},"has_mended":false,"collisions":{}},
"classes":{"passed":0,"failed":0,"skipped":0},"tests":{"passed":0,"failed":0,"skipped":0},"lost":0,
"usage":{"jvms_used":0,"peak_rss_bytes":null,"median_pause_us":null},
"lacks_outputs":false,"last_sequence":0,"submitted_at_ms":0,"started_at_ms":0}');

INSERT INTO inquiries VALUES (1, 0, '{"stage":"First","lost":1,"abandoned":0}');

INSERT INTO agents (name, badge_digest, slots, abilities, seen_at_ms)
VALUES ('pi', '', 1, '{"jdks":[17],"labels":[]}', 0);

INSERT INTO shifts (agent_id, job_id, seen_at_ms, terms, leases) VALUES (1, 1, 0,
'{"number":1,"agent_name":"pi","badge":"BADGE","fork_numbers":[1],"working_since_ms":0,"tenure_ms":1000,
"leaving_since_ms":null,"progress_at_ms":0,"patience_ms":1800000}',
'[[1,1,true]]');
