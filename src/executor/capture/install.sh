# The init container: fills the shared volume. It cannot know the step's UID, so it opens what the step has to write to all.
# Arguments: the volume, the texts of the scripts wrapper and launch, then a folder in the volume for each wrapper.
set -e
volume=$1
umask 022
mkdir -p "$volume/bin"
cp /bin/busybox "$volume/bin/busybox"
chmod 755 "$volume/bin/busybox"
printf '%s\n' "$2" >"$volume/bin/wrapper"
printf '%s\n' "$3" >"$volume/bin/launch"
shift 3
for home; do
  mkdir -p "$home"
  cd "$home"
  [ -e bin ] || ln -s "$volume/bin" bin
  # An init container runs again if the pod's sandbox is lost.
  rm -rf run
  mkdir -m 777 run
  mkfifo -m 666 run/alive run/busy run/stdout run/stderr run/copy
done
