# Read by bash before a test script. Nothing is trained: the script's calls are only written down.
# Its PATH holds a few programs that work on text, so rm, mkdir and the like are not found.

perfdocs_write() { printf '%s\0' "$@" $'\n' >>"$PERFDOCS_CALLS"; }

perfdocs_call() {
  local name
  perfdocs_write call "${BASH_SOURCE[2]}" "${BASH_LINENO[1]}" "$@"
  if [[ " $* " == *" --config"[\ =]* && " $* " == *run_*.py\ * && ! -e $PERFDOCS_CALLS.trained ]]; then
    : >"$PERFDOCS_CALLS.trained"
    for name in $(compgen -e); do perfdocs_write env "$name" "${!name}"; done
  fi
}
uv() { perfdocs_call "$@"; }
python() { perfdocs_call "$@"; }
python3() { perfdocs_call "$@"; }

# Scripts ask it for the last step: none before training, and all after.
jq() { if [[ -e $PERFDOCS_CALLS.trained ]]; then echo "${MAX_STEPS:-0}"; else echo 0; fi; }

# After training, a script examines a log that does not exist here, and must still reach its checks.
exit() { [[ -e $PERFDOCS_CALLS.trained ]] || builtin exit "$@"; }

# A setting may come from a file that the script sources.
perfdocs_note() { perfdocs_file=$1; perfdocs_write file "$1" ""; }
set -T
trap 'set +e; [[ ${BASH_SOURCE-} == "${perfdocs_file-}" || ${FUNCNAME-} == perfdocs_* ]] || perfdocs_note "${BASH_SOURCE-}"
  [[ ! -e $PERFDOCS_CALLS.trained ]] || set +u' DEBUG
