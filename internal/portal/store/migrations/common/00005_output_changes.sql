-- +goose Up
ALTER TABLE findings ADD COLUMN output_changes TEXT NOT NULL DEFAULT '[]';
