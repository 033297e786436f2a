BEGIN TRANSACTION;
CREATE TABLE alembic_version (
	version_num VARCHAR(32) NOT NULL, 
	CONSTRAINT alembic_version_pkc PRIMARY KEY (version_num)
);
INSERT INTO "alembic_version" VALUES('v3.2.0.a');
CREATE TABLE studies (
	study_id INTEGER NOT NULL, 
	study_name VARCHAR(512) NOT NULL, 
	PRIMARY KEY (study_id)
);
INSERT INTO "studies" VALUES(1,'trials');
INSERT INTO "studies" VALUES(2,'trials/tpe');
INSERT INTO "studies" VALUES(3,'trials/final');
CREATE TABLE study_directions (
	study_direction_id INTEGER NOT NULL, 
	direction VARCHAR(8) NOT NULL, 
	study_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	PRIMARY KEY (study_direction_id), 
	UNIQUE (study_id, objective), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_directions" VALUES(1,'MAXIMIZE',1,0);
INSERT INTO "study_directions" VALUES(2,'MAXIMIZE',2,0);
INSERT INTO "study_directions" VALUES(3,'MAXIMIZE',3,0);
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'identity','{"format_version": 1, "recipe": {"format_version": 1, "name": "proxy/small", "description": "Proxy task: a miniature network for 45,000 images, on any data set", "seed": 0, "model": {"name": "b0", "stages": [], "depth": 0.25, "width": 0.25, "resolution": 24, "crop_share": 1.0, "dropout": 0.0, "drop_path": 0.0, "zero_residuals": true, "weights": null, "head": "zero", "probe_images": 50000, "frozen_stages": 0}, "batch_norm": {"momentum": 0.1, "eps": 0.001, "batch": 256, "mode": "auto"}, "data": {"path": "demo:digits", "name": null, "tuning": true, "train_on_val": false, "balance": 0.0, "minival": 0, "held_out": 0.1, "split_seed": 0, "max_unreadable": 0.01}, "augment": {"crop": "none", "min_area": 0.08, "flip": 0.5, "transforms": [], "policy": "none", "black_posterize": false, "randaugment_ops": 2, "randaugment_magnitude": 9.0, "randaugment_std": 0.5, "mixup": 0.0, "cutmix": 0.0, "erasing": 0.0}, "progressive": {"stages": 1, "first_size": 0.5, "first_strength": 0.33}, "optimizer": {"name": "adamw", "lr": 0.004, "lr_at_batch": null, "layer_decay": 1.0, "weight_decay": 0.01, "momentum": 0.9, "square_decay": null, "eps": null, "clip_norm": 1.0}, "schedule": {"name": "cosine", "epochs": 350, "steps": 6, "batch_size": 16, "warmup_epochs": 100.0, "decay": 0.97, "decay_every_epochs": 2.4, "written_for_epochs": 1000}, "loss": {"label_smoothing": 0.1}, "ema": {"decay": 0.0}, "selection": {"every_epochs": 1000000, "checkpoint": "last", "weights": "raw"}, "grid": {"lr": [], "decay_times_lr": []}, "adapt_rules": "scratch", "adapt": ["schedule.warmup_epochs"], "expected": {"published": [], "measured": []}}, "settings": {"kind": "architecture", "target": 400000000, "is_latency": false, "data": ["afccc362d3efa7cf"]}}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_heartbeats" VALUES(1,1,'2027-01-02 19:20:32.000000');
INSERT INTO "trial_heartbeats" VALUES(2,2,'2027-01-02 19:20:33');
INSERT INTO "trial_heartbeats" VALUES(3,3,'2027-01-02 19:20:35');
INSERT INTO "trial_heartbeats" VALUES(4,4,'2027-01-02 19:20:35');
CREATE TABLE trial_intermediate_values (
	trial_intermediate_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	step INTEGER NOT NULL, 
	intermediate_value FLOAT, 
	intermediate_value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_intermediate_value_id), 
	UNIQUE (trial_id, step), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_intermediate_values" VALUES(1,1,2,9.81339896054644356127e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(2,1,4,9.81339896054644356127e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(3,2,2,9.58460811724728678484e+00,'FINITE');
INSERT INTO "trial_intermediate_values" VALUES(4,2,4,9.58460811724728678484e+00,'FINITE');
CREATE TABLE trial_params (
	param_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	param_name VARCHAR(512), 
	param_value FLOAT, 
	distribution_json TEXT, 
	PRIMARY KEY (param_id), 
	UNIQUE (trial_id, param_name), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_params" VALUES(1,1,'1.operator',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(2,1,'1.kernel',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(3,1,'1.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(4,1,'1.skip',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(5,1,'1.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(6,1,'1.layers',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(7,1,'2.operator',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(8,1,'2.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(9,1,'2.squeeze',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(10,1,'2.skip',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(11,1,'2.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(12,1,'2.layers',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(13,1,'3.operator',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(14,1,'3.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(15,1,'3.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(16,1,'3.skip',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(17,1,'3.channels',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(18,1,'3.layers',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(19,1,'4.operator',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(20,1,'4.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(21,1,'4.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(22,1,'4.skip',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(23,1,'4.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(24,1,'4.layers',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(25,1,'5.operator',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(26,1,'5.kernel',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(27,1,'5.squeeze',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(28,1,'5.skip',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(29,1,'5.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(30,1,'5.layers',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(31,1,'6.operator',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(32,1,'6.kernel',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(33,1,'6.squeeze',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(34,1,'6.skip',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(35,1,'6.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(36,1,'6.layers',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(37,1,'7.operator',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(38,1,'7.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(39,1,'7.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(40,1,'7.skip',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(41,1,'7.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(42,1,'7.layers',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(43,2,'1.operator',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(44,2,'1.kernel',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(45,2,'1.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(46,2,'1.skip',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(47,2,'1.channels',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(48,2,'1.layers',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(49,2,'2.operator',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(50,2,'2.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(51,2,'2.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(52,2,'2.skip',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(53,2,'2.channels',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(54,2,'2.layers',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(55,2,'3.operator',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(56,2,'3.kernel',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(57,2,'3.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(58,2,'3.skip',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(59,2,'3.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(60,2,'3.layers',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(61,2,'4.operator',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(62,2,'4.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(63,2,'4.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(64,2,'4.skip',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(65,2,'4.channels',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(66,2,'4.layers',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(67,2,'5.operator',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(68,2,'5.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(69,2,'5.squeeze',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(70,2,'5.skip',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(71,2,'5.channels',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(72,2,'5.layers',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(73,2,'6.operator',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(74,2,'6.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(75,2,'6.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(76,2,'6.skip',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(77,2,'6.channels',3.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(78,2,'6.layers',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
INSERT INTO "trial_params" VALUES(79,2,'7.operator',0.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["conv", "separable", "mbconv3", "mbconv6"]}}');
INSERT INTO "trial_params" VALUES(80,2,'7.kernel',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [3, 5]}}');
INSERT INTO "trial_params" VALUES(81,2,'7.squeeze',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.0, 0.25]}}');
INSERT INTO "trial_params" VALUES(82,2,'7.skip',1.0,'{"name": "CategoricalDistribution", "attributes": {"choices": ["none", "identity", "pooling"]}}');
INSERT INTO "trial_params" VALUES(83,2,'7.channels',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [0.75, 1.0, 1.2, 1.25]}}');
INSERT INTO "trial_params" VALUES(84,2,'7.layers',2.0,'{"name": "CategoricalDistribution", "attributes": {"choices": [-1, 0, 1]}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_system_attributes" VALUES(1,1,'fixed_params','{}');
INSERT INTO "trial_system_attributes" VALUES(2,2,'fixed_params','{}');
INSERT INTO "trial_system_attributes" VALUES(3,3,'fixed_params','{}');
INSERT INTO "trial_system_attributes" VALUES(4,4,'fixed_params','{}');
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'name','"tpe-0000"');
INSERT INTO "trial_user_attributes" VALUES(2,1,'cost','523509920');
INSERT INTO "trial_user_attributes" VALUES(3,1,'result','{"top1": 10.0, "top5": 50.0, "mean_per_class": 10.0, "metric": "top1", "split": "held-out", "images": 160, "steps": 6, "seconds": 0.4, "score": 10.0}');
INSERT INTO "trial_user_attributes" VALUES(4,2,'name','"tpe-0001"');
INSERT INTO "trial_user_attributes" VALUES(5,2,'cost','733302912');
INSERT INTO "trial_user_attributes" VALUES(6,2,'result','{"top1": 10.0, "top5": 50.0, "mean_per_class": 10.0, "metric": "top1", "split": "held-out", "images": 160, "steps": 6, "seconds": 0.4, "score": 10.0}');
INSERT INTO "trial_user_attributes" VALUES(7,3,'name','"b0-seed0"');
INSERT INTO "trial_user_attributes" VALUES(8,3,'cost','384547552');
INSERT INTO "trial_user_attributes" VALUES(9,3,'result','{"top1": 10.0, "top5": 50.0, "mean_per_class": 10.0, "metric": "top1", "split": "held-out", "images": 160, "steps": 6, "seconds": 0.3, "score": 10.0}');
INSERT INTO "trial_user_attributes" VALUES(10,4,'name','"tpe-0000-seed0"');
INSERT INTO "trial_user_attributes" VALUES(11,4,'cost','523509920');
INSERT INTO "trial_user_attributes" VALUES(12,4,'result','{"top1": 10.0, "top5": 50.0, "mean_per_class": 10.0, "metric": "top1", "split": "held-out", "images": 160, "steps": 6, "seconds": 0.3, "score": 10.0}');
CREATE TABLE trial_values (
	trial_value_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	objective INTEGER NOT NULL, 
	value FLOAT, 
	value_type VARCHAR(7) NOT NULL, 
	PRIMARY KEY (trial_value_id), 
	UNIQUE (trial_id, objective), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_values" VALUES(1,1,0,9.81339896054644356127e+00,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,9.58460811724728678484e+00,'FINITE');
INSERT INTO "trial_values" VALUES(3,3,0,1.00276160276453154553e+01,'FINITE');
INSERT INTO "trial_values" VALUES(4,4,0,9.81339896054644356127e+00,'FINITE');
CREATE TABLE trials (
	trial_id INTEGER NOT NULL, 
	number INTEGER, 
	study_id INTEGER, 
	state VARCHAR(8) NOT NULL, 
	datetime_start DATETIME, 
	datetime_complete DATETIME, 
	PRIMARY KEY (trial_id), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "trials" VALUES(1,0,2,'COMPLETE','2027-01-02 19:20:27.515875','2027-01-02 19:20:33.203703');
INSERT INTO "trials" VALUES(2,1,2,'COMPLETE','2027-01-02 19:20:33.284567','2027-01-02 19:20:34.959325');
INSERT INTO "trials" VALUES(3,0,3,'COMPLETE','2027-01-02 19:20:35.068400','2027-01-02 19:20:35.829712');
INSERT INTO "trials" VALUES(4,1,3,'COMPLETE','2027-01-02 19:20:35.903272','2027-01-02 19:20:36.646404');
CREATE TABLE version_info (
	version_info_id INTEGER NOT NULL, 
	schema_version INTEGER, 
	library_version VARCHAR(256), 
	PRIMARY KEY (version_info_id), 
	CHECK (version_info_id=1)
);
INSERT INTO "version_info" VALUES(1,12,'5.1.0');
CREATE UNIQUE INDEX ix_studies_study_name ON studies (study_name);
CREATE INDEX ix_trials_study_id ON trials (study_id);
COMMIT;
