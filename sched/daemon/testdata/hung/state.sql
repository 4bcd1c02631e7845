PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE progress (only INTEGER PRIMARY KEY CHECK (only = 1), body TEXT NOT NULL);
INSERT INTO progress VALUES(1,'{"since":1799083483,"seen":1799083494,"log_file":"20270104","log_offset":1535}');
CREATE TABLE reservations (name TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE controls (job TEXT PRIMARY KEY, body TEXT NOT NULL);
CREATE TABLE promises (only INTEGER PRIMARY KEY CHECK (only = 1), body TEXT NOT NULL);
CREATE TABLE runs (job TEXT PRIMARY KEY, ended INTEGER, body TEXT NOT NULL);
INSERT INTO runs VALUES('1.head',NULL,'{"job":{"id":"1.head","name":"STDIN","user":"carol","group":"phys","queue":"batch","state":"running","request":{"parts":[{"tasks":1,"task":{"cores":2,"gpus":0,"memory":0}}],"walltime":3600},"submitted":1799083486,"eligible":1799083486,"rerunnable":true,"started":1799083487,"placement":[{"node":"n1","held":{"cores":2,"gpus":0,"memory":0}}]},"owner":{"user":"carol","group":"phys","queue":"batch"},"exit_status":0,"used":{"cost":0,"core_seconds":0,"gpu_seconds":0},"charged":1799083487,"rate":{"cost":2,"core_seconds":2,"gpu_seconds":0}}');
INSERT INTO runs VALUES('0.head',1799083489,'{"job":{"id":"0.head","name":"STDIN","user":"bob","group":"chem","queue":"batch","state":"running","request":{"parts":[{"tasks":1,"task":{"cores":4,"gpus":0,"memory":0}}],"walltime":3600},"submitted":1799083486,"eligible":1799083486,"rerunnable":true,"started":1799083486,"placement":[{"node":"n1","held":{"cores":4,"gpus":0,"memory":0}}]},"owner":{"user":"bob","group":"chem","queue":"batch"},"outcome":"completed","ended":1799083489,"exit_status":0,"used":{"cost":12,"core_seconds":12,"gpu_seconds":0},"charged":1799083489,"rate":{"cost":4,"core_seconds":4,"gpu_seconds":0},"counted":true}');
INSERT INTO runs VALUES('2.head',NULL,'{"job":{"id":"2.head","name":"STDIN","user":"alice","group":"chem","queue":"batch","state":"running","request":{"parts":[{"tasks":1,"task":{"cores":1,"gpus":0,"memory":0}}],"walltime":3600},"submitted":1799083494,"eligible":1799083494,"rerunnable":true,"started":1799083494,"placement":[{"node":"n1","held":{"cores":1,"gpus":0,"memory":0}}]},"owner":{"user":"alice","group":"chem","queue":"batch"},"exit_status":0,"used":{"cost":0,"core_seconds":0,"gpu_seconds":0},"charged":1799083494,"rate":{"cost":1,"core_seconds":1,"gpu_seconds":0}}');
CREATE TABLE owners (id INTEGER PRIMARY KEY, body TEXT NOT NULL UNIQUE);
INSERT INTO owners VALUES(1,'{"user":"bob","group":"chem","queue":"batch"}');
CREATE TABLE usage (
	span INTEGER, start INTEGER, owner INTEGER,
	cost REAL, core_seconds REAL, gpu_seconds REAL,
	jobs REAL, waited REAL, ran REAL, expansion REAL,
	job_core_seconds REAL, job_gpu_seconds REAL, asked_core_seconds REAL, asked_gpu_seconds REAL,
	PRIMARY KEY (span, start, owner)
) WITHOUT ROWID;
INSERT INTO usage VALUES(900,1799082900,1,12.0,12.0,0.0,1.0,0.0,3.0,1.0,12.0,0.0,14400.0,0.0);
INSERT INTO usage VALUES(86400,1799020800,1,12.0,12.0,0.0,1.0,0.0,3.0,1.0,12.0,0.0,14400.0,0.0);
CREATE TABLE imported (
	start INTEGER, credential TEXT, until INTEGER NOT NULL, usage TEXT NOT NULL,
	PRIMARY KEY (start, credential)
) WITHOUT ROWID;
CREATE TABLE idle_gpus (
	start INTEGER, job TEXT, user TEXT NOT NULL, idle REAL NOT NULL, held REAL NOT NULL,
	PRIMARY KEY (start, job)
) WITHOUT ROWID;
CREATE TABLE audit (
	id INTEGER PRIMARY KEY, time INTEGER NOT NULL,
	actor TEXT NOT NULL, action TEXT NOT NULL, target TEXT NOT NULL, detail TEXT NOT NULL
);
CREATE INDEX runs_by_end ON runs (ended);
CREATE INDEX audit_by_time ON audit (time);
COMMIT;
PRAGMA application_id = 1280196937;
PRAGMA user_version = 1;
