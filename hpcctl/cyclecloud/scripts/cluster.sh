# shellcheck shell=bash
# Imports and starts one cluster, or brings a running one up to date. Safe to run again.

applied=$records/cluster-$cluster

# The keys that the last import had, and this one changes or lacks.
keys_lost() {
  local entry
  if [[ ! -e $applied.$1 ]]; then return; fi
  for entry in $(<"$applied.$1"); do
    if [[ $entry != none && " $2 " != *" $entry "* ]]; then printf '%s ' "${entry%=*}"; fi
  done
}

upload() {
  cd "$1" && cyclecloud project upload azure-storage 2>&1 | tee "$work/upload" || return 1
  # Before CycleCloud 8.11 a failed upload exits 0.
  ! grep -qE '\*\*\*\* Error|Final Job Status: (Failed|CompletedWith)' "$work/upload"
}

sizes_are_known() {
  cycle_server execute --format json "SELECT Name, M.Name as Offered, CM.Name as Known FROM Cloud.Node
    OUTER JOIN Azure.MachineType M ON MachineType === M.Name && Region === M.Location
    OUTER JOIN Cloud.MachineType CM ON MachineType === CM.Name
    WHERE ClusterName == \"$cluster\"" | python3 -c 'import json, sys
unknown = [row["Name"] for row in json.load(sys.stdin) if not (row.get("Offered") and row.get("Known"))]
sys.exit("CycleCloud does not know the size of " + ", ".join(unknown) if unknown else 0)' || return 1
}

run_own_script() {
  on_node "$1" bash -s <"projects/hpcctl-$cluster/specs/$2"
}

# A node runs its cluster-init scripts only when it starts.
update_running_nodes() {
  local address head_address
  head_address=$(nodes addresses "$head")
  for address in $(nodes addresses "$head" login); do
    step "add the users on $address" run_own_script "$address" default/cluster-init/scripts/users.sh
  done
  step "configure the head node" run_own_script "$head_address" head/cluster-init/scripts/head.sh
  if [[ $scheduler == slurm ]]; then
    step "rescale Slurm" on_node "$head_address" /root/bin/azslurm scale
  fi
}

# What only the apply knew arrives as PARAMETER_<name>. The site file's own parameters win.
python3 - <<'PYTHON'
import json, os

found = {k[len("PARAMETER_"):]: v for k, v in os.environ.items() if k.startswith("PARAMETER_")}
with open("parameters.json") as stream:
    found.update(json.load(stream))
with open("parameters.json", "w") as stream:
    json.dump(found, stream)
PYTHON
stopped_keys="$KEYS_STOPPED $(env | sed -n 's/^PARAMETER_//p' | sort | tr '\n' ' ')"

if cluster_exists; then
  lost=$(keys_lost home "$KEYS_HOME")
  if [[ -n $lost ]]; then
    fail "changing ${lost}would delete the home directories of $cluster." \
      "Copy them away, then run: hpcctl cluster delete $cluster"
  fi
  lost=$(keys_lost stopped "$stopped_keys")
  if [[ -n $lost ]] && ! nodes off >/dev/null; then
    fail "changing ${lost}needs $cluster stopped. Run: hpcctl cluster stop $cluster"
  fi
fi

for project in projects/*/; do
  if [[ -d $project ]]; then wait_for "the upload of $project" 120 upload "$project"; fi
done
step "import $cluster" cyclecloud import_cluster "$cluster" -f template.txt -c "$section" \
  -p parameters.json --force
echo "$KEYS_HOME" >"$applied.home"
echo "$stopped_keys" >"$applied.stopped"

step "ask for the VM sizes" cycle_server run_action Run:Application.Timer \
  -eq Name plugin.azure.monitor_reference
wait_for "the VM sizes" 900 sizes_are_known
start_cluster
if [[ -n $head ]]; then update_running_nodes; fi
echo "$cluster is started."
