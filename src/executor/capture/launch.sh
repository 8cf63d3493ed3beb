# Becomes the step, the way a container runtime would start it.
# Arguments: the volume, the wrapper's PID, then the command. It prints its own PID, and finds the step's standard output
# and error on 3 and 4.
home=$1 wrapper=$2
shift 2

refuse() {
  trap - EXIT
  printf 'exec: "%.256s": %s' "$1" "$2" >"$home/run/start-error"
  exit 128
}

# The shell's own search would prefer its built-in commands and, in some builds, busybox's applets.
find_on_path() {
  folders=$PATH:
  while [ -n "$folders" ]; do
    folder=${folders%%:*} folders=${folders#*:}
    program=${folder:-.}/$1
    [ -f "$program" ] && [ -x "$program" ] && return
  done
  refuse "$1" 'executable file not found in $PATH'
}

case $1 in
  */*) program=$1 ;;
  *) find_on_path "$1" ;;
esac
[ -e "$program" ] || refuse "$1" "no such file or directory"
[ -f "$program" ] && [ -x "$program" ] || refuse "$1" "permission denied"
# The shell would run anything else as a script of its own.
if [ -r "$program" ]; then
  case $("$home/bin/busybox" od -A n -t x1 -N 4 <"$program") in
    " 23 21"* | " 7f 45 4c 46") ;;
    *) refuse "$1" "exec format error" ;;
  esac
fi
case $program in -*) program=./$program ;; esac
# These must outlast the restoring of the environment.
wakeless_home=$home wakeless_name=$1 wakeless_dropped=no
shift
set -- "$program" "$@"

# Some builds of busybox, such as Debian's, drop variables whose names are not valid in a shell.
drops_odd_names() {
  set -- "$wakeless_home/bin/busybox"
  case $("$1" env -i a.b=1 "$1" sh -c '"$0" env' "$1") in *a.b=1*) return 1 ;; esac
}

# Shells add variables and overwrite others, and so do these scripts. The kernel still has the wrapper's originals.
{
  unset PATH PWD OLDPWD SHLVL
  while IFS='' read -r -d '' wakeless_variable; do
    case ${wakeless_variable%%=*} in
      "" | [0-9]* | *[!A-Za-z0-9_]*)
        if [ "$wakeless_dropped" = no ] && drops_odd_names; then
          wakeless_dropped=yes
          # setpriv only starts the program, whose path env would take for a variable if it had a "=".
          set -- "$wakeless_home/bin/busybox" setpriv -- "$@"
        fi
        [ "$wakeless_dropped" = yes ] && set -- "$wakeless_variable" "$@"
        ;;
      *) export "$wakeless_variable" ;;
    esac
  done
} <"/proc/$wrapper/environ"

# Only an exec that fails sets this off.
trap 'home=$wakeless_home; refuse "$wakeless_name" "its interpreter or loader is missing, or may not be run"' EXIT
echo "$$"
exec >&3 2>&4 3>&- 4>&-
[ "$wakeless_dropped" = yes ] && exec "$wakeless_home/bin/busybox" env -- "$@"
exec -a "$wakeless_name" "$@"
