#!/bin/bash
# A container's first process. The engine enforces the limits; this ends the container as soon as
# one is met, and says which. It uses only built-ins, which work when nothing more can be started.

exec 3>&1 1>&2 4<> <(:)
"$@" <&0 4<&- &
command=$!
exec </dev/null 2>/dev/null 3>&-

counts() {
  local event=$1 file name count
  shift
  for file; do
    while read -r name count; do
      [[ $name == "$event" && $count != 0 ]] && return
    done <"/sys/fs/cgroup/$file"
  done
  false
}

check() {
  counts max pids.events pids/pids.events && exit 250
  counts oom_kill memory.events memory/memory.oom_control && exit 251
  { echo >/tmp/.room && : >/tmp/.room; } || exit 252
}

while kill -0 "$command"; do
  check
  read -r -t 0.02 -u 4
done
wait "$command"
status=$?
check
exit $((status >= 250 ? 249 : status))
