# shellcheck shell=bash
# Commands and options come from paddock's own help, so they are always this version's.

_paddock_words() {
	local program=$1 command=$2 previous=$3 word=$4
	if [[ -z $command ]]; then
		"$program" --help | sed -n 's/^  \([a-z]\+\)  .*/\1/p'
	elif [[ $word == -* ]]; then
		"$program" "$command" --help | sed -n 's/^  ... \(--[a-z-]\+\).*/\1/p'
	elif [[ $previous == -p || $previous == --profile || $command == check ]]; then
		echo code browser agent desktop
	elif [[ $previous == image ]]; then
		echo pull ls rm
	elif [[ $command == job ]]; then
		find /etc/paddock/profiles -maxdepth 1 -name '*.json' -printf '%f\n' | sed 's/\.json$//'
	elif [[ $command =~ ^(logs|inspect|wait|watch)$ ]]; then
		"$program" ps -a | sed '1d; s/ .*//'
	elif [[ $command =~ ^(stop|kill|exec|diff|network|close|connect|pause|resume)$ ]]; then
		"$program" ps | sed '1d; s/ .*//'
	elif [[ $command =~ ^(approve|deny)$ ]]; then
		"$program" approvals | sed '1d; s/ .*//'
	fi 2>/dev/null
}

_paddock() {
	local word=${COMP_WORDS[COMP_CWORD]} at=1 command='' words
	[[ ${COMP_WORDS[1]} == own && $COMP_CWORD -gt 1 ]] && at=2
	((COMP_CWORD > at)) && command=${COMP_WORDS[at]}
	words=$(_paddock_words "${COMP_WORDS[0]}" "$command" "${COMP_WORDS[COMP_CWORD - 1]}" "$word")
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}

complete -o default -F _paddock paddock
