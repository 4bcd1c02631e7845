PRAGMA foreign_keys=OFF;
BEGIN TRANSACTION;
CREATE TABLE progress (only INTEGER PRIMARY KEY CHECK (only = 1), body TEXT NOT NULL);
INSERT INTO progress VALUES(1,'{"since":1728000000,"seen":1728003600,"log_file":"LogFile4","log_offset":5,"prior_log_file":"PriorLogFile6","prior_log_offset":7,"paused":true,"log_read":1728003601,"log_zone":3600,"log_zone_at":1728003602}');
CREATE TABLE reservations (name TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO reservations VALUES('Name28','{"name":"Name28","windows":[{"start":31,"end":32}],"nodes":["Nodes34"],"each":{"cores":36,"gpus":37,"memory":38,"swap":39,"disk":40,"named":[{"name":"Name43","count":44}]},"acl":{"users":["Users47"],"groups":["Groups49"],"accounts":["Accounts51"],"queues":["Queues53"],"qos":["QOS55"],"max_walltime":56,"by_name":true},"creator":"Creator58","standing":true}');
CREATE TABLE controls (job TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO controls VALUES('3.head','{"submitted":61,"holds":[{"kind":"system","by":"By65","at":66}],"released":67,"override":{"rank":69,"boost":70,"qos":"QOS71","chosen_qos":"Chosen72"},"resume":true,"signalled":327,"parked":328,"excused":{"queue":"Queue329","resources":"Resources330"},"eligible":331}');
CREATE TABLE promises (only INTEGER PRIMARY KEY CHECK (only = 1), body TEXT NOT NULL);
INSERT INTO promises VALUES(1,'[{"job":"Job11","start":12,"placement":[{"node":"Node15","held":{"cores":17,"gpus":18,"memory":19,"swap":20,"disk":21,"named":[{"name":"Name24","count":25}]}}],"request":"9223372036854775834","owner":{"user":"User321","group":"Group322","account":"Account323","queue":"Queue324","qos":"QOS325"},"give_up":326,"starved":true,"yields_to":["Job327"]}]');
CREATE TABLE runs (job TEXT PRIMARY KEY, ended INTEGER, body TEXT NOT NULL);
INSERT INTO runs VALUES('1.head',1728003600,'{"job":{"id":"1.head","name":"Name77","user":"User78","group":"Group79","account":"Account80","queue":"Queue81","qos":"QOS82","state":"running","request":{"parts":[{"tasks":87,"task":{"cores":89,"gpus":90,"memory":91,"swap":92,"disk":93,"named":[{"name":"Name96","count":97}]},"packed":true,"host":"Host99","properties":["Properties101"]}],"walltime":102,"named":[{"name":"Name105","count":106}],"features":["Features108"],"gpu_memory":109,"hosts":["Hosts111"],"avoid_hosts":["AvoidHosts113"],"node_sets":["NodeSets115"],"partition":"Partition116","reservation":"Reservation117","access":"exclusive"},"submitted":1727999940,"eligible":1727999950,"not_before":121,"blocked":{"cause":"held","text":"Text124"},"override":{"rank":126,"boost":127,"qos":"QOS128","chosen_qos":"Chosen129"},"rerunnable":true,"array":"Array131","slot_limit":132,"started":1728000000,"paused":134,"placement":[{"node":"Node137","held":{"cores":139,"gpus":140,"memory":141,"swap":142,"disk":143,"named":[{"name":"Name146","count":147}]}}],"resume":true},"owner":{"user":"User150","group":"Group151","account":"Account152","queue":"Queue153","qos":"QOS154"},"outcome":"completed","ended":1728003600,"exit_status":157,"used":{"cost":159,"core_seconds":160,"gpu_seconds":161},"charged":1728003600,"rate":{"cost":164,"core_seconds":165,"gpu_seconds":166},"counted":true}');
INSERT INTO runs VALUES('2.head',NULL,'{"job":{"id":"2.head","name":"Name171","user":"User172","group":"Group173","account":"Account174","queue":"Queue175","qos":"QOS176","state":"running","request":{"parts":[{"tasks":181,"task":{"cores":183,"gpus":184,"memory":185,"swap":186,"disk":187,"named":[{"name":"Name190","count":191}]},"packed":true,"host":"Host193","properties":["Properties195"],"whole":{"unit":"socket","count":336}}],"walltime":196,"named":[{"name":"Name199","count":200}],"features":["Features202"],"gpu_memory":203,"hosts":["Hosts205"],"avoid_hosts":["AvoidHosts207"],"node_sets":["NodeSets209"],"partition":"Partition210","reservation":"Reservation211","access":"exclusive","partitions":["Partitions335"],"any_reservation":true,"apart":true},"submitted":1727999940,"eligible":1727999950,"not_before":215,"blocked":{"cause":"held","text":"Text218"},"override":{"rank":220,"boost":221,"qos":"QOS222","chosen_qos":"Chosen223"},"rerunnable":true,"array":"Array225","slot_limit":226,"started":1728000000,"paused":228,"placement":[{"node":"Node231","held":{"cores":233,"gpus":234,"memory":235,"swap":236,"disk":237,"named":[{"name":"Name240","count":241}]}}],"resume":true,"last_started":333,"parked":334,"failed_to_start":true},"owner":{"user":"User244","group":"Group245","account":"Account246","queue":"Queue247","qos":"QOS248"},"exit_status":251,"used":{"cost":253,"core_seconds":254,"gpu_seconds":255},"charged":1728003600,"rate":{"cost":258,"core_seconds":259,"gpu_seconds":260},"counted":true,"start_count":313,"walltime":314,"restart":true,"unconfirmed":true,"hints":[{"at":315,"outcome":"completed","job":{"id":"2.head","name":"Name301","user":"User302","group":"Group303","queue":"Queue304","request":{"parts":[{"tasks":305,"task":{"cores":306,"gpus":0,"memory":307}}]},"submitted":308,"eligible":309,"rerunnable":true,"placement":[{"node":"Node310","held":{"cores":311,"gpus":0,"memory":312}}]},"exit_status":316,"irregular":true,"earliest":317,"live":true}],"gone":332}');
CREATE TABLE owners (id INTEGER PRIMARY KEY, body TEXT NOT NULL UNIQUE);
INSERT INTO owners VALUES(1,'{"user":"User150","group":"Group151","account":"Account152","queue":"Queue153","qos":"QOS154"}');
INSERT INTO owners VALUES(2,'{"user":"User244","group":"Group245","account":"Account246","queue":"Queue247","qos":"QOS248"}');
CREATE TABLE usage (
	span INTEGER, start INTEGER, owner INTEGER,
	cost REAL, core_seconds REAL, gpu_seconds REAL,
	jobs REAL, waited REAL, ran REAL, expansion REAL,
	job_core_seconds REAL, job_gpu_seconds REAL, asked_core_seconds REAL, asked_gpu_seconds REAL,
	PRIMARY KEY (span, start, owner)
) WITHOUT ROWID;
INSERT INTO usage VALUES(900,1728000000,1,147600.0,148500.0,149400.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0);
INSERT INTO usage VALUES(900,1728000000,2,232200.0,233100.0,234000.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0);
INSERT INTO usage VALUES(900,1728003600,1,0.0,0.0,0.0,1.0,60.0,3466.0,1.0173110213502596366,481774.0,485240.0,14178.0,14280.0);
INSERT INTO usage VALUES(86400,1728000000,1,147600.0,148500.0,149400.0,1.0,60.0,3466.0,1.0173110213502596366,481774.0,485240.0,14178.0,14280.0);
INSERT INTO usage VALUES(86400,1728000000,2,232200.0,233100.0,234000.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0,0.0);
CREATE TABLE imported (
	start INTEGER, credential TEXT, until INTEGER NOT NULL, usage TEXT NOT NULL,
	PRIMARY KEY (start, credential)
) WITHOUT ROWID;
INSERT INTO imported VALUES(1727913600,'{"kind":"","name":""}',1728000000,'{"cost":274,"core_seconds":275,"gpu_seconds":276}');
INSERT INTO imported VALUES(1727913600,'{"kind":"user in group","name":"alice","within":"chem"}',1728000000,'{"cost":3,"core_seconds":0,"gpu_seconds":0}');
INSERT INTO imported VALUES(1727913600,'{"kind":"user","name":"alice"}',1728000000,'{"cost":3,"core_seconds":2,"gpu_seconds":1}');
CREATE TABLE idle_gpus (
	start INTEGER, job TEXT, user TEXT NOT NULL, idle REAL NOT NULL, held REAL NOT NULL,
	PRIMARY KEY (start, job)
) WITHOUT ROWID;
INSERT INTO idle_gpus VALUES(1728000000,'Job269','User270',271.0,272.0);
CREATE TABLE audit (
	id INTEGER PRIMARY KEY, time INTEGER NOT NULL,
	actor TEXT NOT NULL, action TEXT NOT NULL, target TEXT NOT NULL, detail TEXT NOT NULL
);
INSERT INTO audit VALUES(1,1728000000,'Actor264','Action265','Target266','Detail267');
INSERT INTO audit VALUES(2,1728000000,'root','import','','usage figures: 3, reservations: 0');
CREATE TABLE launches (job TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO launches VALUES('4.head','{"job":{"id":"4.head","name":"Name301","user":"User302","group":"Group303","queue":"Queue304","request":{"parts":[{"tasks":305,"task":{"cores":306,"gpus":0,"memory":307}}]},"submitted":308,"eligible":309,"rerunnable":true,"placement":[{"node":"Node310","held":{"cores":311,"gpus":0,"memory":312}}]},"at":318}');
CREATE TABLE memos (name TEXT PRIMARY KEY, body TEXT NOT NULL);
INSERT INTO memos VALUES('Name319','Text320');
CREATE INDEX runs_by_end ON runs (ended);
CREATE INDEX audit_by_time ON audit (time);
COMMIT;
PRAGMA application_id = 1280196937;
PRAGMA user_version = 2;
