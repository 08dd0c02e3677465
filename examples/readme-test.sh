#!/usr/bin/env bash
# Runs the commands of the README's "The main job" and of the tutorial as they stand there, and has the explorer read each
# scenario that the race guide names. The tests in cmd/fairlead and internal/race run the README's other commands.
#
# With arguments, it runs one page: readme-test.sh PAGE [HEADING]. The first sh block starts the hub in one terminal, and the
# others run in a second, in an empty home directory. A text block lists lines that the sh block above it must print, in that
# order. In those, "..." stands for any text, and a run of spaces for any other.
set -euo pipefail
cd "$(dirname "$0")/.."

if [ $# = 0 ]; then
  examples/readme-test.sh README.md "## The main job"
  examples/readme-test.sh docs/guides/tutorial.md
  mapfile -t scenarios < <(grep -oE 'bin/fairlead race run [^ `]+' docs/guides/race.md | cut -d' ' -f4)
  exec bin/fairlead race check "${scenarios[@]}"
fi
page=$1 heading=${2:-}

GOCACHE=$(go env GOCACHE) GOMODCACHE=$(go env GOMODCACHE) GOENV=$(go env GOENV)
export GOCACHE GOMODCACHE GOENV
home=$(mktemp -d)
mkdir -p "$home/.cache" "$home/blocks" "${XDG_CACHE_HOME:-$HOME/.cache}/fairlead"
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
  [ "$1" = 0 ] || tail -n 20 "$home"/blocks/*.out
  rm -rf "$home"
}
waited=0
trap 'finish $?' EXIT

# Block N becomes NN.sh, and the text below it NN.text.
awk -v heading="$heading" -v dir="$home/blocks" '
  /^```/ { file = ""; if ($0 == "```sh" && inside) n++; if (inside && /^```(sh|text)$/) file = sprintf("%s/%02d.%s", dir, n, substr($0, 4)); next }
  file { print > file; next }
  /^## / { inside = heading == "" || $0 == heading }
' "$page"
blocks=("$home"/blocks/*.sh) promises=("$home"/blocks/*.text)
[ -f "${promises[0]}" ] || { echo "$page promises no output, so there is nothing to check."; exit 1; }

# On a free port, in case a hub runs here already. The second terminal finds it by itself.
bash -ec "$(cat "${blocks[0]}") --listen 127.0.0.1:0" >"${blocks[0]%.sh}.out" 2>&1 &
terminals=($!)
until grep -qs msg=delivering "${blocks[0]%.sh}.out"; do
  kill -0 "${terminals[0]}"
  ((SECONDS < 1200)) || { echo "The hub did not start delivering."; exit 1; }
  sleep 0.2
done

timeout 3m bash -eo pipefail -c 'for block; do source "$block" >"${block%.sh}.out" 2>&1; done' - "${blocks[@]:1}" &
terminals=($! "${terminals[@]}")
wait $! || { echo "$page: a command failed or did not end. Its output comes last."; exit 1; }

for promise in "${promises[@]}"; do
  while read -r want; do
    pattern=$(sed -E 's/\.\.\./\n/g; s/[][\.*^$+?(){}|]/\\&/g; s/\n/.*/g; s/ +/ +/g' <<<"$want")
    while read -r got <&3; do
      [[ $got =~ ^$pattern$ ]] && continue 2
    done
    echo "$page promises a line that block $(basename "$promise" .text) did not print there: $want"
    exit 1
  done <"$promise" 3<"${promise%.text}.out"
done
echo "$page: ${#blocks[@]} blocks ran and printed what it promises, in $SECONDS s."
