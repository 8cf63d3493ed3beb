# The collector container: waits for the wrapper to end, then prints what the termination message could not hold.
# It always exits 0, so that the pod's phase is that of the step. Argument: the volume.
run=$1/run

# When the pod is being terminated, a step that has started still has its outputs to hand over.
trap '[ -e "$run/started" ] || exit 0' TERM
# While this shell holds a writing end itself, reading waits for a wrapper that has yet to start.
exec 3<>"$run/alive" 4<"$run/alive"
[ -e "$run/started" ] || read -r _ <&4
exec 3>&-
cat <&4 >/dev/null
[ -e "$run/parcel" ] && cat "$run/parcel"
exit 0
