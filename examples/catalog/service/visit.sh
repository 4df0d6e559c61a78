#!/bin/sh
# The service: it logs in to its database, records a visit, and says how many there have been.
set -eu
. "$(dirname "$0")/env"

exec psql --no-psqlrc --no-password --quiet --tuples-only --no-align --set ON_ERROR_STOP=1 <<'SQL'
SET client_min_messages = warning;
CREATE TABLE IF NOT EXISTS visits (at timestamptz NOT NULL DEFAULT now());
INSERT INTO visits DEFAULT VALUES;
SELECT format('Visit %s, as %s in database %s', count(*), current_user, current_database()) FROM visits;
SQL
