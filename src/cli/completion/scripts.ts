// Each script only hands the words so far to `wakeless __complete`, so it stays right after an upgrade.
// With no candidate, the shell offers files.

const BASH = `_wakeless() {
  local line=\${COMP_LINE:0:COMP_POINT} words candidate
  read -ra words <<<"$line"
  [[ $line == *[[:space:]] ]] && words+=("")
  # Bash replaces only what follows the last of its word breaks, such as the = of a flag.
  local current=\${words[\${#words[@]} - 1]}
  local kept=\${current%"$2"}
  COMPREPLY=()
  while IFS= read -r candidate; do
    COMPREPLY+=("\${candidate#"$kept"}")
  done < <(wakeless __complete -- "\${words[@]:1}" 2>/dev/null)
}
complete -o default -F _wakeless wakeless
`;

const ZSH = `#compdef wakeless
_wakeless() {
  local -a candidates
  candidates=(\${(f)"$(wakeless __complete -- "\${(@Q)words[2,CURRENT]}" 2>/dev/null)"})
  if (( $#candidates )); then compadd -a candidates; else _files; fi
}
if [[ $funcstack[1] == _wakeless ]]; then _wakeless "$@"; else compdef _wakeless wakeless; fi
`;

const FISH = `function __wakeless_complete
    set -l words (commandline -opc)
    set -e words[1]
    set -l current (commandline -ct)
    set -l candidates (wakeless __complete -- $words "$current" 2>/dev/null)
    if set -q candidates[1]
        printf '%s\\n' $candidates
    else
        __fish_complete_path "$current"
    end
end
complete -c wakeless -f -a '(__wakeless_complete)'
`;

export const SCRIPTS = { bash: BASH, zsh: ZSH, fish: FISH };
