# Stands in for the command of main: runs it, passes signals on, and reports its outputs in the frames of ../frames.ts.
# It also leaves the log and the output artifacts where ../transfers/save.ts looks for them.
# Programs are called through $busybox, since PATH belongs to the image. Every variable is set before it is read, since
# the environment belongs to the step.
home=$1 message_path=$2 message_policy=$3 safe_message_bytes=$4 max_result_bytes=$5 max_file_bytes=$6 file_count=$7
keeps_log=$8 opens_copies=$9 artifact_count=${10}
shift 10
# What is left are the paths of the files, a path and a volume for each artifact, then the command. A max_result_bytes of
# 0 means that no result is wanted. A message_policy of Untouched is for a container other than main, which reports nothing.
busybox=$home/bin/busybox run=$home/run
signals='TERM INT HUP QUIT USR1 USR2 ALRM WINCH'
step='' held_signals='' terminated=no tee='' tail='' error_tee=''

forward() {
  [ "$1" = TERM ] && terminated=yes
  if [ -n "$step" ]; then kill -s "$1" "$step"; else held_signals="$held_signals $1"; fi
}

# A trap interrupts wait. Fails if the process was killed.
await() {
  while :; do
    wait "$1"
    [ $? = 137 ] && return 1
    kill -0 "$1" || return 0
  done
}

# The collector sees the end of one pipe, and the saver of the other, when the wrapper ends, whatever ends it.
announce() {
  exec 8<>"$run/busy" 9<>"$run/alive"
  : >"$run/started"
  echo >&8
  echo >&9
}

# Both streams still reach the container's log as they are written.
split_streams() {
  if [ "$keeps_log" = yes ]; then
    set -- "$run/log"
    (umask 022 && : >"$1")
    (trap '' $signals && exec "$busybox" tee -a "$1" <"$run/stderr" >&4) 8>&- 9>&- &
    error_tee=$!
  fi
  if [ "$max_result_bytes" -gt 0 ]; then
    set -- "$@" "$run/copy"
    # With one byte to spare that shows whether it was cut.
    (trap '' $signals && exec "$busybox" tail -c $((max_result_bytes + 1)) <"$run/copy" >"$run/result") 8>&- 9>&- &
    tail=$!
  fi
  [ $# = 0 ] && return
  (trap '' $signals && exec "$busybox" tee -a "$@" <"$run/stdout") 8>&- 9>&- &
  tee=$!
}

# Prints the step's PID, and ends when the step has.
keep_step() {
  shift $((file_count + 2 * artifact_count))
  # Opened here, where no signal for the wrapper can interrupt the wait for tee.
  [ -n "$tee" ] && exec 3>"$run/stdout"
  [ -n "$error_tee" ] && exec 4>"$run/stderr"
  trap : $signals
  # In a session of its own, as under a container runtime, so that "kill 0" reaches only the step's processes.
  "$busybox" setsid "$busybox" sh "$home/bin/launch" "$home" $$ "$@" 8>&- 9>&-
  echo $? >"$run/status"
}

run_step() {
  # Unlike "&", a process substitution leaves INT, QUIT and standard input alone.
  exec 5< <(keep_step "$@")
  exec 3>&- 4>&-
  # Traps wait for a command substitution, so none can tear this line.
  step=$(read -r pid <&5 && echo "$pid")
  for signal in $held_signals; do forward "$signal"; done
  (trap '' $signals && exec "$busybox" cat <&5) &
  await $!
  trap '' $signals
  read -r status <"$run/status" || status=137
}

# A container's processes end with its command. Here they would also hold standard output open.
end_leftovers() {
  [ -n "$step" ] && kill -s KILL "-$step"
  # In a PID namespace that is shared, the other processes are not ours.
  [ $$ = 1 ] || return
  for process in /proc/[0-9]*; do
    case ${process#/proc/} in 1 | "$tee" | "$error_tee" | "$tail") ;; *) kill -s KILL "${process#/proc/}" ;; esac
  done
}

# A leftover that could not be ended keeps the pipe open, so tee is stopped once it has emptied it.
abandon() {
  rounds=15
  while "$busybox" sleep 2 && [ $((rounds -= 1)) -gt 0 ] && read -r -t 0 <"$run/$1"; do :; done
  : >"$run/abandoned-$1"
  kill -s KILL "$2"
}

# Arguments: a stream, and the PID of its tee. Fails if some of the output may be missing.
drain() {
  abandon "$@" >/dev/null 8>&- 9>&- &
  watchdog=$!
  await "$2" || [ -e "$run/abandoned-$1" ]
  drained=$?
  kill -s KILL "$watchdog"
  return "$drained"
}

# Arguments: a name, a state, and the file that holds the content.
frame() {
  content=$("$busybox" base64 -w 0 <"${3:-/dev/null}") || return
  checksum=$(printf 'wakeless1 %s %s %s' "$1" "$2" "$content" | "$busybox" sha256sum)
  printf 'wakeless1 %s %s %s %.16s\n' "$1" "$2" "$content" "$checksum"
}

size_of() {
  "$busybox" stat -c %s "$1"
}

frame_file() {
  # Reading a pipe or a device might never end.
  if ! [ -f "$2" ] || ! "$busybox" head -c $((max_file_bytes + 1)) <"$2" >"$run/file"; then
    frame "$1" unreadable
  elif [ "$(size_of "$run/file")" -gt "$max_file_bytes" ]; then
    frame "$1" too-large
  else
    frame "$1" ok "$run/file"
  fi
}

frame_message() {
  "$busybox" tail -c 4096 <"$message_path" >"$run/message"
  if [ -s "$run/message" ] || [ "$status" = 0 ] || [ "$message_policy" != FallbackToLogsOnError ]; then
    frame message ok "$run/message"
  else
    frame message in-log
  fi
}

report() {
  : >>"$run/start-error"
  frame end "$terminated" "$run/start-error"
  frame_message
  [ -n "$tail" ] && drain stdout "$tee" && wait "$tail" && frame result ok "$run/result"
  index=0
  while [ "$index" -lt "$file_count" ]; do
    frame_file "file$index" "$1"
    index=$((index + 1))
    shift
  done
}

deliver() {
  "$busybox" head -c 4096 "$run/report" >"$message_path"
  # What is sure to arrive in the termination message stays out of the logs.
  if [ "$(size_of "$run/report")" -gt "$safe_message_bytes" ]; then
    "$busybox" chmod 644 "$run/report"
    "$busybox" mv "$run/report" "$run/parcel"
  fi
}

# Arguments: a path, the volume that the saver can read it from, if any, and the place for a copy. Prints what it did.
stage_artifact() {
  case $1 in /*) path=$1 ;; *) path=./$1 ;; esac
  [ -n "$1" ] && [ -e "$path" ] || { printf missing && return; }
  path=$("$busybox" realpath "$path" 2>&1) || { printf 'failed %s' "$path" && return; }
  [ -n "$2" ] && case $path/ in "$2"/*) printf 'in-place %s' "$path" && return ;; esac
  if problem=$("$busybox" cp -a "$path" "$3" 2>&1); then
    [ "$opens_copies" = yes ] && "$busybox" chmod -R a+rX "$3"
    printf copied
  else
    printf 'failed %.300s' "$problem"
  fi
}

stage_artifacts() {
  shift "$file_count"
  umask 022
  index=0
  while [ "$index" -lt "$artifact_count" ]; do
    stage_artifact "$1" "$2" "$run/artifact$index" >"$run/artifact$index.state"
    index=$((index + 1))
    shift 2
  done
}

for signal in $signals; do trap "forward $signal" "$signal"; done
announce
# The step's standard output and error wait on 3 and 4. The shell's own remarks ("Killed") are not the step's.
exec 3>&1 4>&2 2>/dev/null
split_streams
run_step "$@"
end_leftovers
if [ "$message_policy" != Untouched ]; then
  report "$@" >"$run/report"
  deliver
elif [ -s "$run/start-error" ]; then
  "$busybox" cat "$run/start-error" >"$message_path"
elif [ "$status" = 128 ] && [ "$("$busybox" head -c 7 "$message_path")" = 'exec: "' ]; then
  # What the command itself wrote must not pass for a start error.
  printf ' %s' "$("$busybox" cat "$message_path")" >"$message_path"
fi
[ -n "$tee" ] && [ -z "$tail" ] && drain stdout "$tee"
[ -n "$error_tee" ] && drain stderr "$error_tee"
stage_artifacts "$@"
exit "$status"
