#!/usr/bin/env bash
# Runs the commands under "The main job" in the README as they stand there, in an empty home directory, and has the
# explorer read each scenario that the README names. The tests in cmd/fairlead and internal/race run the rest.
set -euo pipefail
cd "$(dirname "$0")/.."

block() { awk -v want="$1" '/^## /{inside = $0 == "## The main job"} inside && /^```/{n++; next} inside && n == 2*want-1' README.md; }

GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE) GOENV=$(go env GOENV)
export GOCACHE GOMODCACHE GOENV
home=$(mktemp -d)
mkdir -p "$home/.cache" "${XDG_CACHE_HOME:-$HOME/.cache}/fairlead"
ln -s "${XDG_CACHE_HOME:-$HOME/.cache}/fairlead" "$home/.cache/fairlead"
export HOME=$home
unset XDG_CACHE_HOME XDG_DATA_HOME XDG_STATE_HOME XDG_RUNTIME_DIR FAIRLEAD_HUB FAIRLEAD_TOKEN KUBECONFIG

set -m # each terminal is a process group, so that what it starts ends with it
terminals=()
finish() {
  for terminal in "${terminals[@]}"; do
    kill -INT -- "-$terminal" 2>/dev/null || true
    while kill -0 -- "-$terminal" 2>/dev/null && ((++waited < 300)); do sleep 0.1; done
  done
  [ "$1" = 0 ] || tail -n 20 "$home/hub.log"
  rm -rf "$home"
}
waited=0
trap 'finish $?' EXIT

# On a free port, in case a hub runs here already. The second terminal finds it by itself.
bash -ec "$(block 1) --listen 127.0.0.1:0" >"$home/hub.log" 2>&1 &
terminals=($!)
until grep -q delivering "$home/hub.log" 2>/dev/null; do
  kill -0 "${terminals[0]}"
  ((SECONDS < 1200)) || { echo "The hub did not start delivering."; exit 1; }
  sleep 0.2
done

bash -eo pipefail -c "$(block 2)" >"$home/main.log" 2>&1 &
terminals=($! "${terminals[@]}")
wait $! || { cat "$home/main.log"; exit 1; }
grep -E '^c-edge-1 +Ready' "$home/main.log"
grep '^settings ' "$home/main.log"

mapfile -t scenarios < <(grep -oE 'race run [^ `]+' README.md | cut -d' ' -f3)
bin/fairlead race check "${scenarios[@]}"
