#!/bin/sh
# Prints the C source that builds these presets into the program.
set -eu

echo '#include "lib/policy/presets/presets.h"'
echo 'const struct preset presets[] = {'
for file; do
	echo "{ \"$(basename "$file" .yaml)\","
	sed 's/[\\"?]/\\&/g; s/.*/"&\\n"/' "$file"
	echo '},'
done
echo '{ 0 } };'
