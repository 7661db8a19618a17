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
INSERT INTO "studies" VALUES(1,'boruta_vif-2aa4fb7b');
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
CREATE TABLE study_system_attributes (
	study_system_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_system_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_system_attributes" VALUES(1,1,'study:metric_names','["roc_auc"]');
CREATE TABLE study_user_attributes (
	study_user_attribute_id INTEGER NOT NULL, 
	study_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (study_user_attribute_id), 
	UNIQUE (study_id, "key"), 
	FOREIGN KEY(study_id) REFERENCES studies (study_id)
);
INSERT INTO "study_user_attributes" VALUES(1,1,'cbsel','{"format_version": 2, "data": {"digest": "858e3bf2f374da0719a5228427e1f5ad", "keep": [], "blocks": {}, "costs": {}}, "space": [["vif.threshold", {"name": "FloatDistribution", "attributes": {"step": null, "low": 1.5, "high": 20.0, "log": true}}]], "settings": {"selector": {"0_boruta_vif": {"cat_features": null, "task_type": "auto", "keep": null, "catboost_params": null, "random_state": 42}, "1_boruta": {"cat_features": null, "max_iter": 10, "alpha": 0.05, "correction_method": "bonferroni", "importance_type": "PredictionValuesChange", "patience": 5, "task_type": "auto", "catboost_params": null, "random_state": 42, "drop_rejected": true, "rough_fix": false, "sample_fraction": 0.85, "max_rows": 100000, "keep": null}, "2_vif": {"cat_features": null, "threshold": 5.0, "scoring_method": "oof", "cv_folds": 5, "holdout_fraction": 0.2, "max_target_cardinality": 50, "catboost_params": null, "random_state": 42, "model": "linear", "max_rows": 100000, "task_type": "auto", "keep": null}}, "catboost": {"iterations": 10, "depth": 5, "border_count": 32, "random_strength": 0.25, "bootstrap_type": "MVS", "subsample": 0.5, "boosting_type": "Plain", "leaf_estimation_iterations": 1, "model_size_reg": 0, "max_ctr_complexity": 1, "simple_ctr": "Borders:Prior=0.5", "combinations_ctr": "Borders:Prior=0.5", "has_time": true}, "seed": 42, "tune": {"method": "tpe", "prune": true, "max_features": null, "batch_size": 10}, "scorer": {"name": "catboost", "iterations": 10, "learning_rate": "auto", "early_stopping_rounds": 30, "depth": "auto", "border_count": "auto", "bootstrap_type": "MVS", "subsample": "auto", "score_function": "L2", "l2_leaf_reg": 3, "rsm": "auto", "boosting_type": "Plain", "leaf_estimation_iterations": 1, "model_size_reg": 0, "max_ctr_complexity": "auto", "simple_ctr": "auto", "combinations_ctr": "auto", "has_time": true}, "evaluation": {"seed": 42, "metric": "roc_auc", "folds": 2}}}');
CREATE TABLE trial_heartbeats (
	trial_heartbeat_id INTEGER NOT NULL, 
	trial_id INTEGER NOT NULL, 
	heartbeat DATETIME NOT NULL, 
	PRIMARY KEY (trial_heartbeat_id), 
	UNIQUE (trial_id), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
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
INSERT INTO "trial_params" VALUES(1,1,'vif.threshold',1.7384803804471374633e+01,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 1.5, "high": 20.0, "log": true}}');
INSERT INTO "trial_params" VALUES(2,2,'vif.threshold',4.92413588220442477449e+00,'{"name": "FloatDistribution", "attributes": {"step": null, "low": 1.5, "high": 20.0, "log": true}}');
CREATE TABLE trial_system_attributes (
	trial_system_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_system_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
CREATE TABLE trial_user_attributes (
	trial_user_attribute_id INTEGER NOT NULL, 
	trial_id INTEGER, 
	"key" VARCHAR(512), 
	value_json TEXT, 
	PRIMARY KEY (trial_user_attribute_id), 
	UNIQUE (trial_id, "key"), 
	FOREIGN KEY(trial_id) REFERENCES trials (trial_id)
);
INSERT INTO "trial_user_attributes" VALUES(1,1,'n_features','2');
INSERT INTO "trial_user_attributes" VALUES(2,1,'features','["twin", "kind"]');
INSERT INTO "trial_user_attributes" VALUES(3,2,'n_features','2');
INSERT INTO "trial_user_attributes" VALUES(4,2,'features','["twin", "kind"]');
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
INSERT INTO "trial_values" VALUES(1,1,0,9.35353535353535381347e-01,'FINITE');
INSERT INTO "trial_values" VALUES(2,2,0,9.35353535353535381347e-01,'FINITE');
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
INSERT INTO "trials" VALUES(1,0,1,'COMPLETE','2026-12-31 13:07:20.186069','2026-12-31 13:07:20.804171');
INSERT INTO "trials" VALUES(2,1,1,'COMPLETE','2026-12-31 13:07:20.186854','2026-12-31 13:07:20.840140');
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