# Stands in for the command of a container set's member: waits for its dependencies, then tries the command. An attended
# container is a member with no dependencies. Argo's files for it are kept in state_folder, unless that is empty.
# Only a pause polls. A member holds its pipe "alive" open, so its dependants see the end of that pipe whatever ends it.
# Every variable is set before it is read, since the environment belongs to the step.
volume=$1 name=$2 dependencies=$3 dependant_count=$4 tries=$5 pause=$6 stranded_status=$7 message_path=$8
state_folder=$9
shift 9
busybox=$volume/bin/busybox home=$volume/members/$name
run=$home/run
signals='TERM INT HUP QUIT USR1 USR2 ALRM WINCH'
step='' held_signals='' state=waiting terminated=no status=0

forward() {
  [ "$1" = TERM ] && terminated=yes
  if [ -n "$step" ]; then
    kill -s "$1" "$step"
  elif [ "$state" = launching ]; then
    held_signals="$held_signals $1"
  elif [ "$1" = TERM ]; then
    [ -n "$waiter" ] && kill -s KILL "$waiter"
    exit 143
  fi
}

# Only "wait" is sure to give way to a trap, so whatever blocks does so in the background.
patiently() {
  (trap '' $signals && "$@") 3>&- 4>&- 8>&- 9>&- &
  waiter=$!
  while wait "$waiter"; kill -0 "$waiter"; do :; done
  waiter=''
}

# A dependant that came first is waiting for a line of its own on "bell".
announce() {
  exec 9<>"$run/alive" 8<>"$run/bell"
  : >"$run/started"
  while [ $((dependant_count -= 1)) -ge 0 ]; do echo >&8; done
}

outlast() {
  exec 6<>"$1/bell"
  [ -e "$1/started" ] || read -r _ <&6
  # Opening a pipe only to read would block if its writer had gone already.
  exec 6<>"$1/alive" 7<"$1/alive"
  exec 6>&-
  read -r _ <&7
}

# Prints the step's PID, and ends when the step has.
keep_step() {
  trap : $signals
  "$busybox" setsid "$busybox" sh "$volume/bin/launch" "$home" $$ "$@" 8>&- 9>&-
  echo $? >"$run/status"
}

drain() {
  read -r _ <&5
}

try() {
  state=launching
  : >"$run/status"
  # Unlike "&", a process substitution leaves INT, QUIT and standard input alone.
  exec 5< <(keep_step "$@")
  step=$(read -r pid <&5 && echo "$pid")
  for signal in $held_signals; do forward "$signal"; done
  patiently drain
  # What one try left running must not meet the next.
  [ -n "$step" ] && kill -s KILL "-$step"
  step='' held_signals='' state=waiting
  read -r status <"$run/status" || status=137
}

await_file() {
  until [ -e "$1" ]; do "$busybox" sleep 1; done
}

# Arguments: the file that ends the pause, and the value of the variable that asks for it.
pause_until() {
  [ "$2" = true ] && [ -n "$state_folder" ] && [ "$terminated" = no ] || return 0
  patiently await_file "$state_folder/$1"
}

# Whoever sees the file must find the code in it.
leave_exit_code() {
  (umask 022 && printf %s "$1" >"$state_folder/.exitcode") &&
    "$busybox" mv "$state_folder/.exitcode" "$state_folder/exitcode"
}

give_up() {
  echo "$2" >&4
  printf %s "$2" >"$message_path"
  exit "$1"
}

waiter=''
for signal in $signals; do trap "forward $signal" "$signal"; done
announce
# The step's standard output and error wait on 3 and 4. The shell's own remarks ("Killed") are not the step's.
exec 3>&1 4>&2 2>/dev/null
if [ -n "$state_folder" ]; then
  (umask 0 && "$busybox" mkdir -p "$state_folder")
  trap 'leave_exit_code $?' EXIT
fi
for dependency in $dependencies; do
  patiently outlast "$volume/members/$dependency/run"
  [ -e "$volume/members/$dependency/run/succeeded" ] || give_up "$stranded_status" "its dependency $dependency failed"
done
pause_until before "$ARGO_DEBUG_PAUSE_BEFORE"
while :; do
  try "$@"
  [ -s "$run/start-error" ] && give_up 128 "$("$busybox" cat "$run/start-error")"
  [ "$status" = 0 ] || [ "$terminated" = yes ] || [ $((tries -= 1)) -le 0 ] && break
  patiently "$busybox" sleep "$pause"
done
pause_until after "$ARGO_DEBUG_PAUSE_AFTER"
# What the command itself wrote must not pass for a start error.
if [ "$status" = 128 ] && [ "$("$busybox" head -c 7 "$message_path")" = 'exec: "' ]; then
  printf ' %s' "$("$busybox" cat "$message_path")" >"$message_path"
fi
# A command that exits 0 on SIGTERM has not shown that its work is done.
[ "$status" = 0 ] && [ "$terminated" = no ] && : >"$run/succeeded"
exit "$status"
