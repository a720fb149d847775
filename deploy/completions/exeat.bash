# Completion of exeat for bash, with bash-completion. All that it offers is read from --help.
# shellcheck shell=bash disable=SC2154 # _init_completion sets cur, prev, words and cword.

_exeat_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen -W "$*" -- "$cur")
}

# Offers the first word of each line that `exeat $1` prints, from line $2 on.
_exeat_offer_listed() {
	_exeat_offer "$("$program" "$1" 2>/dev/null | awk -v from="$2" 'NR >= from { print $1 }')"
}

# $1 is what the help calls the value.
_exeat_value() {
	case $1 in
	*PRESET*) _filedir && _exeat_offer_listed presets 1 ;;
	DIR*) _filedir -d ;;
	*FILE* | PATH* | RUN) _filedir ;;
	PID) _pids ;;
	[[:lower:]]*) _exeat_offer "${1//|/ }" ;;
	esac
}

# Fills `flags` with each flag's value, `subcommands`, and `operands` from the first synopsis.
_exeat_read_help() {
	local line synopsis flag='^  (-[[:alnum:]])?,? +(--[^ ]+)( ([^ ]+))?'
	local subcommand="^ +exeat $* ([[:lower:]-]+)( |\$)"

	flags=() subcommands=() synopsis=
	while IFS= read -r line; do
		if [[ $line =~ $flag ]]; then
			flags[${BASH_REMATCH[2]}]=${BASH_REMATCH[4]}
			[[ ! ${BASH_REMATCH[1]} ]] || flags[${BASH_REMATCH[1]}]=${BASH_REMATCH[4]}
		elif [[ $line =~ $subcommand && ${BASH_REMATCH[1]} != -* ]]; then
			subcommands+=("${BASH_REMATCH[1]}")
		elif [[ $line == "Usage: exeat $*"* ]]; then
			synopsis=${line#"Usage: exeat $*"}
		fi
	done < <("$program" "$@" --help 2>/dev/null)
	read -ra operands < <(sed -E 's/\[(POLICY|OPTIONS|--)\]| \| / /g; s/--[a-z-]+( [A-Z:]+)?//g
		s/[][]//g' <<<"$synopsis")
}

_exeat() {
	local cur prev words cword split program=$1 subcommands operands at=2 count=0 operand
	local -A flags

	_init_completion -s -n : || return
	if ((cword == 1)); then
		_exeat_offer --help --version \
			"$("$program" --help | awk '/:$/, /^$/ { if (/^  /) print $1 }')"
		return
	fi
	_exeat_read_help "${words[1]}"
	if ((cword > 2)) && [[ " ${subcommands[*]} " == *" ${words[2]} "* ]]; then
		_exeat_read_help "${words[1]}" "${words[at++]}"
	fi
	for (( ; at <= cword; at++)); do
		if [[ ${words[at]} == -?* && ${words[at - 1]} != -- ]]; then
			[[ ! ${flags[${words[at]}]-} ]] || ((at++))
		elif [[ ${operands[count]-} == COMMAND... ]]; then
			# COMP_WORDS is also split at colons and equals signs.
			COMP_WORDS=("${words[@]}") COMP_CWORD=$cword
			_command_offset "$at"
			return
		elif ((at < cword)) && [[ ${operands[count]-} != *... ]]; then
			((count++))
		fi
	done
	operand=${operands[count]-}
	if [[ $split == true || ${flags[$prev]-} ]]; then
		_exeat_value "${flags[$prev]-}"
	elif [[ $cur == -* ]]; then
		_exeat_offer "$(printf '%s\n' "${!flags[@]}" | grep -e ^--)"
	elif [[ $operand == NAME && ${words[1]} == presets ]]; then
		_exeat_offer_listed presets 1
	elif [[ $operand == NAME ]]; then
		_exeat_offer_listed ps 2
	else
		_exeat_value "$operand"
		((cword > 2)) || _exeat_offer "${subcommands[*]}"
	fi
}

complete -F _exeat exeat
