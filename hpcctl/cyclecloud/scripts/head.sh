# shellcheck shell=bash
# On the head node: home directories, and what the template cannot tell the scheduler.

root=${HPCCTL_ROOT:-}

# As the user, since NFS may squash root and the user may have put links in their own home.
authorize() {
  local home=$root/shared/home/$1
  [[ -d $home ]] || install -d -m 700 -o "$2" -g "$2" "$home"
  runuser -u "$1" -- bash -euo pipefail -s "$home/.ssh" "$3" <<'AS_USER'
mkdir -p -m 700 "$1" && cd "$1" && umask 077
# MPI starts its ranks over SSH from node to node.
[[ -e id_ed25519 ]] || ssh-keygen -q -t ed25519 -N '' -f id_ed25519 </dev/null
[[ -e config ]] || printf 'Host *\n  StrictHostKeyChecking accept-new\n' >config
{ echo "$2" && cat id_ed25519.pub; } >authorized_keys
AS_USER
}

set_idle_time() {
  python3 - "$root/opt/cycle/$1/autoscale.json" "$idle_seconds" <<'PYTHON'
import json, os, shutil, sys

path = sys.argv[1]
with open(path) as stream:
    settings = json.load(stream)
settings["idle_timeout"] = int(sys.argv[2])
shutil.copy2(path, path + ".new")  # For its mode: the file holds a password.
with open(path + ".new", "w") as stream:
    json.dump(settings, stream, indent=2)
os.replace(path + ".new", path)
PYTHON
}

configure_openpbs() {
  local queue setting place ungrouped
  PATH=$PATH:/opt/pbs/bin
  for queue in "${queues[@]}"; do
    place=free ungrouped=true
    if [[ " $mpi_queues " == *" $queue "* ]]; then place=scatter:excl ungrouped=false; fi
    qmgr -c "list queue $queue" >/dev/null 2>&1 || qmgr -c "create queue $queue"
    # slot_type ties the queue to the node array of the same name.
    for setting in "queue_type = Execution" "resources_default.place = $place" \
      "resources_default.ungrouped = $ungrouped" "resources_default.slot_type = $queue" \
      "default_chunk.slot_type = $queue" "enabled = true" "started = true"; do
      qmgr -c "set queue $queue $setting"
    done
  done
  qmgr -c "set server default_queue = $default_queue"
  for setting in "${settings[@]}"; do qmgr -c "set server $setting"; done
  set_idle_time pbspro
}

configure_gridengine() {
  local setting file
  set +u
  # shellcheck source=/dev/null
  source "$root/etc/profile.d/sgesettings.sh"
  set -u
  # Jobs choose a node array by this resource; theirs overrides the default.
  file=$SGE_ROOT/$SGE_CELL/common/sge_request
  touch "$file"
  sed -i '/^-l nodearray=/d' "$file"
  echo "-l nodearray=$default_queue" >>"$file"
  file=$(mktemp)
  for setting in "${settings[@]}"; do
    { qconf -ssconf | grep -v "^${setting%%=*} " && echo "${setting%%=*} ${setting#*=}"; } >"$file"
    qconf -Msconf "$file"
  done
  rm "$file"
  set_idle_time gridengine
}

# Piped in over SSH, this script is its own stdin, which no program may read from.
{
  mkdir -p "$root/shared/home"
  for index in "${!users[@]}"; do authorize "${users[index]}" "${uids[index]}" "${keys[index]}"; done
  for mount in "${lustre_mounts[@]}"; do
    # Only root may write to a new file system. One that someone has set up is left alone.
    if [[ $(stat -c %a "$root$mount") == 755 && -O $root$mount ]]; then chmod 1777 "$root$mount"; fi
  done
  case $scheduler in
    openpbs) configure_openpbs ;;
    gridengine) configure_gridengine ;;
  esac
} </dev/null
