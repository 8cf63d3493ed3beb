# The init container: fills the shared volume. It cannot know the UID of main, so it opens what main has to write to all.
# Arguments: the volume, then a name and a text for each script.
set -e
home=$1
shift
umask 022
mkdir -p "$home/bin"
cp /bin/busybox "$home/bin/busybox"
chmod 755 "$home/bin/busybox"
while [ $# -gt 0 ]; do
  printf '%s\n' "$2" >"$home/bin/$1"
  shift 2
done
# An init container runs again if the pod's sandbox is lost.
rm -rf "$home/run"
mkdir -m 777 "$home/run"
mkfifo -m 666 "$home/run/alive" "$home/run/stdout" "$home/run/copy"
