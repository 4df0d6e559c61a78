-- +goose Up
CREATE TABLE runners (id TEXT PRIMARY KEY, run_id BIGINT NOT NULL);
