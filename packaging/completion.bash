# Commands and flags come from --help, so they always match the installed program.
_hooklag() {
	local program=$1 word=$2 previous=$3 help words=

	if ((COMP_CWORD == 1)); then
		help=$("$program" --help 2>/dev/null)
		words="--help --version $(awk '/^Examples:/ { exit } /^  [a-z]/ { print $1 }' <<<"$help")"
	else
		help=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null)
		if [[ $word == -* ]]; then
			words="--help $(awk '/^  --/ { print $1 }' <<<"$help")"
		else
			# A value such as hour|host or PATH|any lists its own choices, in lower case.
			words=$(awk -v flag="$previous" '/^  --/ && $1 == flag && $2 ~ /^[A-Za-z]+(\|[A-Za-z]+)+$/ {
				gsub(/[A-Z]+|\|/, " ", $2); print $2 }' <<<"$help")
		fi
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}
complete -o default -F _hooklag hooklag
