#!/bin/sh
# Build and test a CMake project with diff2test. `diff2test.py job --help` has the details.
#
#   diff2test-ci.sh STAGE [--preset NAME] [--config NAME] [CMAKE_OPTION...] [-- CTEST_OPTION...]
#
# DIFF2TEST is the tool: its file, or an installed command. The default is beside this file.
d2t_tool=${DIFF2TEST:-$(dirname -- "$0")/diff2test.py}
case $d2t_tool in
*.py | *.pyc) d2t_python=python3 ;;
*) if [ -x "$(command -v -- "$d2t_tool")" ]; then d2t_python=; else d2t_python=python3; fi ;;
esac
d2t_script=$($d2t_python "$d2t_tool" job "$@") || exit
eval "$d2t_script"
