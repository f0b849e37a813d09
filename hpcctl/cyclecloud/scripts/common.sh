# shellcheck shell=bash
# For every script that runs on the CycleCloud server. It may not write a secret to its output.

root=${HPCCTL_ROOT:-}
url=${HPCCTL_URL:-https://localhost}
poll=${HPCCTL_POLL_SECONDS:-10}
server_home=$root/opt/cycle_server
records=$root/var/lib/hpcctl
export HOME=$root/root PATH=$PATH:/usr/local/bin:$server_home

umask 077
mkdir -p "$records" "$HOME"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "hpcctl: $*" >&2
  exit 1
}

# Azure keeps only the last 4 KB of output, so a step prints nothing unless it fails.
step() {
  local what=$1
  shift
  "$@" >"$work/output" 2>&1 </dev/null || fail "could not $what: $(last_output)"
}

last_output() {
  local output
  output=$(tail -c 1500 "$work/output")
  if [[ -s $records/password ]]; then output=${output//"$(<"$records/password")"/(password)}; fi
  echo "$output"
}

# wait_for WHAT SECONDS COMMAND...: tries until then. Status 2 from the command ends the wait.
wait_for() {
  local what=$1 limit=$2 status
  shift 2
  for ((waited = 0; ; waited += poll)); do
    status=0
    ("$@") >"$work/output" 2>&1 </dev/null || status=$?
    if ((status == 0)); then return; fi
    if ((status == 2)); then fail "could not wait for $what: $(last_output)"; fi
    if ((waited >= limit)); then fail "waited $limit s in vain for $what: $(last_output)"; fi
    sleep "$poll"
  done
}

put_file() {
  mkdir -p "$(dirname "$1")"
  base64 --decode <<<"$2" >"$1"
  if [[ $1 == */scripts/* ]]; then chmod +x "$1"; fi
}

# api PATH: leaves the answer in $work/answer, and prints the HTTP status.
api() {
  # As a config on stdin, the password stays off the command line.
  printf 'user = "%s:%s"\n' "$(<"$records/admin")" "$(sed 's/["\\]/\\&/g' "$records/password")" |
    curl --silent --show-error --insecure --max-time 60 --config - \
      --output "$work/answer" --write-out '%{http_code}' "$url$1"
}
