# A native sidecar: prints the last line of the step's progress file when that changes. Argument: the file.
trap 'exit 0' TERM
last=''
while :; do
  line=$(/bin/busybox tail -c 256 "$1" 2>/dev/null | /bin/busybox grep '[0-9]' | /bin/busybox tail -n 1)
  [ "$line" = "$last" ] || printf '%s\n' "$line"
  last=$line
  /bin/busybox sleep 2 &
  wait $!
done
