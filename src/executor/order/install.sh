# The init container: gives each member a folder that ../capture/launch.sh can take for its volume.
# It cannot know the members' UIDs, so it opens what they have to write to all.
# Arguments: the volume, the texts of the scripts member and launch, then the members' names.
set -e
volume=$1
umask 022
mkdir -p "$volume/bin"
cp /bin/busybox "$volume/bin/busybox"
chmod 755 "$volume/bin/busybox"
printf '%s\n' "$2" >"$volume/bin/member"
printf '%s\n' "$3" >"$volume/bin/launch"
shift 3
# An init container runs again if the pod's sandbox is lost.
rm -rf "$volume/members"
for name; do
  mkdir -p "$volume/members/$name"
  cd "$volume/members/$name"
  ln -s ../../bin bin
  mkdir -m 777 run
  mkfifo -m 666 run/bell run/alive
done
