#!/bin/bash
# Runs inside a sandbox: gives a problem's command its arrays, and sends back those that are wanted.
# Usage: COMMAND [NAME:BYTES]... [NAME | ?NAME]...
# An array that was given is sent back only if it was saved again, or has a `?`.
[[ -n $GPUGRADE_ANSWERS_APART ]] || exec 3>&0
command=$1
shift

mkdir /tmp/work && cd /tmp/work && cp -r /problem/. . && chmod -R u+rwx . || exit
while [[ $1 == *:* ]]; do
  head -c "${1#*:}" >"${1%:*}.npy" && touch -d @0 "${1%:*}.npy" || exit
  shift
done
known=" $(echo ./*.npy) "
bash -o pipefail -c "$command" </dev/null 3>&- || exit
if [[ $1 == \?* ]]; then
  # A generator's misspelt name would leave an input as it was drawn.
  for file in ./*.npy; do
    [[ $known == *" $file "* ]] || { echo "it saved \`${file#./}\`, which is no input" >&2 && exit 1; }
  done
fi
for wanted; do
  file=${wanted#\?}.npy
  if [[ -f $file && ($wanted == \?* || $(stat -Lc %Y "$file") != 0) ]]; then
    stat -Lc %s "$file" && cat "$file"
  else
    echo absent
  fi >&3 || exit
done
