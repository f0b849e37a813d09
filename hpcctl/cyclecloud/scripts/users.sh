# shellcheck shell=bash
# On every node: the extra users, with the same numbers everywhere. The head node makes their homes.

for index in "${!users[@]}"; do
  user=${users[index]} uid=${uids[index]}
  if ! found=$(id -u "$user" 2>/dev/null); then
    getent group "$user" >/dev/null || groupadd --gid "$uid" "$user"
    useradd --uid "$uid" --gid "$user" --no-create-home --home-dir "/shared/home/$user" \
      --shell /bin/bash "$user"
  elif [[ $found != "$uid" ]]; then
    echo "hpcctl: $user exists with uid $found, not $uid" >&2
    exit 1
  fi
done
