#!/usr/bin/env bash
# Runs a command against a cluster that has the given images, and takes that cluster down again.
#
#   run.sh IMAGE_ARCHIVE... -- COMMAND...
#
# To use a cluster of your own, set E2E_KUBECONFIG to its kubeconfig, and E2E_LOAD to a command that
# loads an image archive into it, such as "kind load image-archive". Otherwise this needs root.
set -euo pipefail

archives=()
while [[ ${1:?usage: run.sh IMAGE_ARCHIVE... -- COMMAND...} != -- ]]; do
  archives+=("$1")
  shift
done
shift

if [[ -n ${E2E_KUBECONFIG:-} ]]; then
  for archive in "${archives[@]}"; do
    ${E2E_LOAD:?set it to a command that loads an image archive into your cluster} "$archive"
  done
  exec "$@"
fi

cluster=$(dirname "$0")/cluster.sh dir=${E2E_DIR:?the folder for the cluster}
# A cluster that a killed run left would still have its objects.
"$cluster" down "$dir"
trap '"$cluster" down "$dir"' EXIT
trap 'exit 130' INT TERM HUP
"$cluster" up "$dir"
for archive in "${archives[@]}"; do
  "$cluster" import "$dir" "$archive"
done
E2E_KUBECONFIG=$dir/kubeconfig "$cluster" exec "$dir" "$@"
