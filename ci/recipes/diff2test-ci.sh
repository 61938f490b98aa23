#!/bin/sh
# Build and test a CMake project with diff2test. `diff2test.py job --help` has the details.
#
#   diff2test-ci.sh STAGE [--preset NAME] [--config NAME] [CMAKE_OPTION...] [-- CTEST_OPTION...]
#
# DIFF2TEST is the tool: its file, or an installed command. The default is beside this file.
tool=${DIFF2TEST:-$(dirname -- "$0")/diff2test.py}
case $tool in
*.py | *.pyc) python=python3 ;;
*) if [ -x "$(command -v -- "$tool")" ]; then python=; else python=python3; fi ;;
esac
script=$($python "$tool" job "$@") || exit
eval "$script"
