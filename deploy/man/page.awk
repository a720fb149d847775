# awk -v page=NAME -v version=V -v docdir=DIR -f page.awk docs/commands.md
#
# Prints a manual page. exeat-COMMAND is the section "## exeat COMMAND", whose fenced block is that
# command's --help. exeat is the section "## exeat", and each one that is no command's.

function replace(text, old, new,    at, done) {
	for (done = ""; (at = index(text, old)); text = substr(text, at + length(old)))
		done = done substr(text, 1, at - 1) new
	return done text
}

function roff(text,    label) {
	while (match(text, /\[[^][]*\]\([^)]*\)/)) {
		label = substr(text, RSTART + 1, RLENGTH - 1)
		text = substr(text, 1, RSTART - 1) substr(label, 1, index(label, "]") - 1) \
			substr(text, RSTART + RLENGTH)
	}
	text = replace(replace(text, "\\", "\\e"), "-", "\\-")
	while (match(text, /`[^`]*`/))
		text = substr(text, 1, RSTART - 1) "\\fB" substr(text, RSTART + 1, RLENGTH - 2) \
			"\\fR" substr(text, RSTART + RLENGTH)
	return (text ~ /^[.']/ ? "\\&" : "") text
}

function flag(line,    term) {
	match(line, /^ +(-., )?--[^ ]+( [^ ]+)?/)
	term = substr(line, 1, RLENGTH)
	line = substr(line, RLENGTH + 1)
	sub(/^ +/, "", term)
	sub(/^ +/, "", line)
	match(term, /--[^ ]+/)
	return ".TP\n" "\\fB" replace(substr(term, 1, RSTART + RLENGTH - 1), "-", "\\-") "\\fI" \
		replace(substr(term, RSTART + RLENGTH), "-", "\\-") "\\fR\n" roff(line)
}

function help_line(line,    name) {
	if (sub(/^(Usage: |       )exeat/, "`exeat`", line)) {
		takes_policy += line ~ /\[POLICY\]/
		print (synopses++ ? ".br" : ".SH SYNOPSIS") "\n" roff(line)
	} else if (line == "") {
		print described++ ? ".PP" : ".SH DESCRIPTION"
	} else if (line ~ /^[A-Z][a-z]*:$/) {
		heading = toupper(substr(line, 1, length(line) - 1))
		print ".SH " heading
	} else if (page == "exeat" && line ~ /^[A-Z][a-z ]*:$/) {
		if (heading != "COMMANDS")
			print ".SH " (heading = "COMMANDS")
		print ".SS " substr(line, 1, length(line) - 1)
	} else if (line ~ /^ +(-., )?--/) {
		print flag(line)
	} else if (heading == "COMMANDS" && match(line, /^  [a-z-]+ +/)) {
		name = $1
		line = substr(line, RLENGTH + 1)
		print ".TP\n" roff("`exeat-" name "`(1)") "\n" roff(line)
	} else if (line ~ /^ /) {
		print ".EX\n" roff(line) "\n.EE"
	} else {
		print roff(line)
	}
}

BEGIN {
	print ".TH " toupper(page) " 1 \"\" \"exeat " version "\" \"User Commands\"\n.nh\n.ad l"
}

/^## / {
	title = substr($0, 4)
	name = replace(title, " ", "-")
	is_command = title ~ /^exeat/
	is_ours = is_command ? name == page : page == "exeat"
	if (is_command && name != page && index(name, page "-") == 1 && page != "exeat")
		related = related roff("`" name "`(1),") "\n"
	if (is_ours)
		print ".SH " (is_command ? "NAME" : toupper(title))
	next
}

/^```/ {
	is_fenced = !is_fenced
	next
}

title == "Policy flags" && is_fenced {
	policy_flags = policy_flags flag($0) "\n"
}

!is_ours || (!is_fenced && /^$/) || /^<!--/ {
	next
}

is_fenced {
	help_line($0)
	next
}

is_command {
	sub(/\.$/, "")
	print roff(page) " \\- " roff(tolower(substr($0, 1, 1)) substr($0, 2))
	next
}

/^\| `/ {
	split($0, cells, / *\| */)
	print ".TP\n" roff(cells[2]) "\n" roff(cells[3])
	next
}

!/^\|/ {
	print roff($0)
}

END {
	if (takes_policy)
		printf ".SH POLICY FLAGS\nEach may be repeated.\n%s", policy_flags
	print ".SH SEE ALSO\n" related (page == "exeat" ? "" : roff("`exeat`(1)") "\n.PP")
	print "The manual starts at " roff("`" docdir "/README.md`") "."
}
