#!/usr/bin/env bash
# Records a portal with open runs and failed edits, as the release that is on the PATH stores it.
# It also needs git, python3 and pulumi-resource-probe there. The key that it records protects nothing else.
#
#   record.sh FOLDER
set -euo pipefail
out=$(realpath -m "$1")
# State holds absolute paths, so this folder says nothing of the machine.
studio=/tmp/stackyard-stored
mkdir "$studio"
trap 'rm -rf "$studio"' EXIT
cd "$studio"
export STACKYARD_HOME=$studio/home PULUMI_HOME=$studio/pulumi PULUMI_SKIP_UPDATE_CHECK=true PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION=true
export STACKYARD_ADMIN_TOKEN=test-admin-token-0123456789 STACKYARD_TOKEN=test-admin-token-0123456789 STACKYARD_URL=http://127.0.0.1:18990

git init -q repo
publish() {
  cat > repo/Pulumi.yaml <<YAML
name: site
runtime: yaml
config:
  title: {type: string, default: hello}
  path: {type: string, default: page.txt}
  fail: {type: boolean, default: false}
resources:
  page: {type: "stackyard:index:File", properties: {path: "\${path}", content: "$1 \${title}"}}
  thing: {type: "probe:index:Thing", properties: {fail: "\${fail}"}, options: {dependsOn: ["\${page}"]}}
YAML
  git -C repo add . && git -C repo -c user.name=test -c user.email=test@example.com commit -qm "$1" && git -C repo tag "$1"
}
publish v1.0.0
cat > catalog.yaml <<YAML
templates: [{name: site, source: "file://$studio/repo"}]
teams: [{name: shop, members: [{group: leads, rights: [create, edit, approve]}]}]
targets: [{name: dev}, {name: prod, approval: destructive}]
YAML
stackyard serve --catalog catalog.yaml --listen "${STACKYARD_URL#http://}" --workers 1 > log 2>&1 &
server=$!
until grep -q serving log; do sleep 0.1; done

for name in half refused previewed drifted queued blocker; do stackyard instance create site $name --wait; done
for name in waiting displaced; do stackyard instance create site $name --target prod --wait; done
stackyard instance set half -c title=half -c fail=true --wait || true
stackyard instance set refused -c path=../outside --wait || true
stackyard instance set previewed -c title=previewed --preview
rm home/files/site/drifted-*/page.txt
stackyard instance refresh drifted --wait

lead=$(stackyard token create lead --group leads)
run_of() { python3 -c 'import json, sys; print(json.load(sys.stdin)["id"])'; }
await_approval() { until stackyard run show "$1" | grep -q awaiting-approval; do sleep 0.1; done; }
for name in waiting displaced; do await_approval "$(STACKYARD_TOKEN=$lead stackyard instance set $name -c path=moved.txt --json | run_of)"; done
destroy=$(stackyard instance destroy displaced --yes --json | run_of)
await_approval "$destroy"
STACKYARD_TOKEN=$lead stackyard run reject "$destroy" -m "not today"
publish v2.0.0
stackyard rollout preview site --target prod --wait

# The only worker is stopped in the middle of one run, so that the next stays queued.
blocker=$(stackyard instance set blocker -c title=lost --json | run_of)
until sessions=$(cat home/portal/runs/portal-run-"$blocker"-*/session 2>/dev/null) && [ -n "$sessions" ]; do sleep 0.01; done
kill -STOP -- "-$sessions"
stackyard instance set queued -c title=queued
stackyard admin backup backup.zip
kill -KILL -- "$server" "-$sessions"

rm -rf "$out" && mkdir -p "$out/portal"
python3 -m zipfile -e backup.zip "$out"
cp home/portal/portal.key "$out/portal" && cp -r home/files "$out"
# Earlier copies of the states are large, and no test reads them.
rm -rf "$out"/state/.pulumi/backups && find "$out" \( -name '*.checkpoint.json' -o -name '*.bak' \) -delete
find "$out" -type f -exec sed -i -E 's|process:[A-Za-z0-9_.-]+|process:elsewhere|g; s|project:///\.\./[^"]*/|project:///|g' {} +
sed -i "s|$(dirname "$(command -v pulumi-resource-probe)")/||g" "$out/database.jsonl"
