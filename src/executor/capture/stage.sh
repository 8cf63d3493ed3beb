# The init container that writes a pod's staged files. It cannot know the step's UID, so it opens them to all.
# Arguments, for each file: its path, a count, and that many pieces of its content, gzipped and in base64.
set -e
while [ $# -gt 0 ]; do
  path=$1 count=$2
  shift 2
  for piece; do
    [ $((count -= 1)) -ge 0 ] || break
    printf %s "$piece"
  done | /bin/busybox base64 -d | /bin/busybox gunzip >"$path"
  /bin/busybox chmod 777 "$path"
  shift "$count"
done
