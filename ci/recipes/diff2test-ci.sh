#!/bin/sh
# Build and test a CMake project with diff2test, on any CI system or none. Copy this file and
# diff2test.py into the project, and run it from the top CMake source directory:
#
#   diff2test-ci.sh STAGE [--preset NAME] [--config NAME] [CMAKE_OPTION...] [-- CTEST_OPTION...]
#
#   main     run every test, and record what those that the change affects use
#   advise   on a change: run every test, and audit what would have been skipped
#   skip     on a change: skip the tests that it cannot affect
#
# Give every stage the same options. The exit status is that of the build or the tests. When
# diff2test or a snapshot fails, every test runs, less those that the options or the preset exclude.
#
#   DIFF2TEST         the tool                             default: diff2test.py beside this file
#   DIFF2TEST_BUILD   the build directory                  default: the preset's, or build
#   DIFF2TEST_STATE   what main hands to the other stages  default: BUILD/diff2test-state
#   DIFF2TEST_CHANGE  what a change hands to its next push default: BUILD/diff2test-change
#   DIFF2TEST_REPORT  where the reports go                 default: BUILD/diff2test-report
#   DIFF2TEST_LEVEL   functions, files or artifacts        default: functions
#
# To record functions, main makes a second build in BUILD-instrumented. Where that fails it records
# files, and where strace cannot run it only compares artifacts. Needs Python 3.9 and CMake 3.21,
# and neither git nor a network. `diff2test.py history STATE/ledger.jsonl` totals the audits.
set -eu

say() {
    printf 'diff2test-ci: %s\n' "$*" >&2
}

usage() {
    say "usage: $0 main|advise|skip [--preset NAME] [--config NAME] [CMAKE_OPTION...]" \
        "[-- CTEST_OPTION...]"
    exit 64
}

# The shell has one list, so the others are kept as text for `eval`.
quoted() {
    for word; do printf " '%s'" "$(printf '%s\n' "$word" | sed "s/'/'\\\\''/g")"; done
}

read_options() {
    preset='' configuration='' cmake_options='' ctest_options='' exclusion='' by_number=''
    while [ $# -gt 0 ] && [ "$1" != -- ]; do
        case $1 in
        --preset=*) preset=${1#*=} ;;
        --config=*) configuration=${1#*=} ;;
        --preset) [ $# -gt 1 ] || usage; preset=$2; shift ;;
        --config) [ $# -gt 1 ] || usage; configuration=$2; shift ;;
        *) cmake_options=$cmake_options$(quoted "$1") ;;
        esac
        shift
    done
    [ $# -eq 0 ] || shift
    ctest_options=$(quoted "$@") build_type=$configuration last=
    for word; do
        case $last in -E | --exclude-regex) exclusion=$word ;; esac
        case $word in
        --exclude-regex=* | -E=*) exclusion=${word#*=} ;;
        -E?*) exclusion=${word#-E} ;;
        --preset*) say "give --preset before the \`--\`, with the test preset's name" && exit 64 ;;
        --exclude-from-file*) has_skip_files= ;;
        -I* | --tests-information*) by_number=--all ;; # A skip would shift the numbers.
        esac
        last=$word
    done
}

diff2test() {
    python3 "${DIFF2TEST:-$(dirname -- "$0")/diff2test.py}" "$@"
}

# ask COMMAND BUILD [OPTION...]
ask() {
    command=$1 directory=$2
    shift 2
    diff2test "$command" . --build "$directory" ${preset:+--preset "$preset"} \
        ${configuration:+--configuration "$configuration"} "$@"
}

# The note tells diff2test that a directory is no part of the project.
own_directory() {
    mkdir -p "$1" && : >"$1/diff2test-recording" && (CDPATH='' cd -- "$1" && pwd)
}

set_paths() {
    build=${DIFF2TEST_BUILD:-} configure_preset=$preset test_preset='' build_environment=''
    if facts=$(diff2test prepare ${build:+"$build"} ${preset:+--preset "$preset"} --format shell)
    then
        eval "$facts"
        configuration=${configuration:-$preset_configuration}
        if [ -n "$exclusion" ] && [ -n "$preset_exclusion" ]; then # The one would replace the other.
            ctest_options=$ctest_options$(quoted -E "$preset_exclusion|$exclusion")
        fi
    elif [ -n "$preset" ]; then
        say "cannot tell where the preset builds, or which tests it leaves out"
        exit 65
    fi
    if [ -n "$test_preset" ] && [ -n "${DIFF2TEST_BUILD:-}" ]; then
        say "a test preset always tests its own build directory, so unset DIFF2TEST_BUILD"
        exit 64
    fi
    mkdir -p "${build:=build}"
    build=$(CDPATH='' cd -- "$build" && pwd) # ctest reads a relative path from its own directory
    state=$(own_directory "${DIFF2TEST_STATE:-$build/diff2test-state}")
    change=$(own_directory "${DIFF2TEST_CHANGE:-$build/diff2test-change}")
    report=$(own_directory "${DIFF2TEST_REPORT:-$build/diff2test-report}")
    ledger=$state/ledger.jsonl
    (cd "$report" && rm -f junit.xml selection.json summary.md audit.md skipped skipped.regex)
}

# CMake gives the whole path only of an artifact that lies outside the build directory.
writes_outside() {
    for target in "$1"/.cmake/api/v1/reply/target-*; do
        grep -q '"imported" : true' "$target" || grep -A3 '"artifacts"' "$target"
    done | grep -q '"path" : "/'
}

# build_project BUILD [--functions | --instrument]
build_project() (
    directory=$1
    if diff2test prepare "$@" >/dev/null && [ $# -gt 1 ]; then
        set -- -C "$directory/diff2test/init.cmake"
    else
        set --
    fi
    eval "set -- $cmake_options \"\$@\""
    cmake ${configure_preset:+--preset "$configure_preset"} -S . -B "$directory" \
        ${build_type:+"-DCMAKE_BUILD_TYPE=$build_type"} "$@" || exit
    if [ "$directory" != "$build" ] && writes_outside "$directory"; then
        say "a second build would overwrite the programs of the first"
        exit 1
    fi
    eval "$build_environment"
    cmake --build "$directory" ${configuration:+--config "$configuration"} || exit
    # Never filter this list: diff2test needs all of it.
    ctest --test-dir "$directory" ${configuration:+-C "$configuration"} --show-only=json-v1 \
        >"$directory/ctest-info.json" || rm -f "$directory/ctest-info.json"
)

# An earlier push of this change has proved more than main, as long as main has not moved on.
choose_base() {
    base=$state/snapshot.json
    origin=$(head -n 1 "$base" 2>/dev/null) || true
    if [ "$stage" != main ] && [ "$(cat "$change/origin" 2>/dev/null)" = "${origin:-none}" ]; then
        base=$change/snapshot.json
    fi
}

analyze() {
    ask analyze "$build" --base "$base" --no-diff "$@" \
        --format json --output "$report/selection.json" --write "markdown=$report/summary.md" \
        --write "exclude=$report/skipped" --write "exclude-regex=$report/skipped.regex"
}

# Write the reports, and set $skip to the options of ctest that leave the other tests out.
select_tests() {
    skip='' started=$(date +%s)
    set -- "--also-exclude=$exclusion" $by_number
    if [ -s "$ledger" ]; then set -- "$@" --history "$ledger"; fi
    if [ "$stage" != skip ]; then set -- "$@" --advisory; fi
    if [ ! -f "$base" ]; then # The reports are still wanted, for the audit and the ledger.
        say "there is no snapshot at $base yet, so every test is selected"
        analyze "$@" 2>/dev/null || true
    elif ! analyze "$@"; then
        say "every test is selected"
    elif [ -s "$report/skipped" ] && [ -n "$has_skip_files" ]; then
        skip=$(quoted --exclude-from-file "$report/skipped" --no-tests=ignore)
    elif [ -s "$report/skipped" ]; then
        skip=$(quoted -E "$(cat "$report/skipped.regex")" --no-tests=ignore)
    fi
    overhead=$(($(date +%s) - started))
}

# run_tests SKIP. A test preset names its own build, so ctest gets the one or the other.
run_tests() {
    eval "set -- --no-tests=error $ctest_options $1"
    if [ -n "$test_preset" ]; then
        set -- --preset "$test_preset" "$@"
    else
        set -- --test-dir "$build" "$@"
    fi
    ctest ${configuration:+-C "$configuration"} --output-on-failure "$@" \
        --output-junit "$report/junit.xml" || status=$?
}

# Set $recording, if there can be one. That run is slow and never decides the job.
record_tests() {
    recording='' recorded=$build wanted=observations
    [ "$level" != artifacts ] || return 0
    if ! strace -f --seccomp-bpf --pidns-translation -o /dev/null true 2>/dev/null; then
        say "strace is missing or cannot trace here, so only artifacts are compared"
        return
    fi
    if [ "$level" = functions ] && build_project "$build-instrumented" --instrument; then
        recorded=$build-instrumented wanted=functions
    elif [ "$level" = functions ]; then
        say "there is no instrumented build, so only files are recorded"
    fi
    if ask record "$recorded" --output "$build/diff2test-trace"; then
        recording=$build/diff2test-trace
        grep -qs "^\"$wanted\"" "$base" || skip= # The base has nothing of this level to keep.
        say "recording ${skip:+the selected }tests"
        eval "set -- $ctest_options $skip"
        sh "$recording/run.sh" "$@" >"$recording/log" || say "some tests failed; see $recording/log"
    fi
}

# The audit never decides the job: an escape is a failing test, which has failed it already.
audit() {
    set -- --selection "$report/selection.json" --junit "$report/junit.xml"
    if [ -f "$state/junit.xml" ]; then set -- "$@" --baseline "$state/junit.xml"; fi
    diff2test audit "$@" --overhead "$overhead" --ledger "$ledger" --format markdown \
        >"$report/audit.md" || say "the audit found an escape, or could not be made"
    cat "$report/audit.md"
    if [ -f "$report/summary.md" ]; then
        summary=$(sed "3r $report/audit.md" "$report/summary.md" | sed 3G)
        printf '%s\n' "$summary" >"$report/summary.md"
    fi
}

# take_snapshot DIRECTORY [OPTION...]. A test that failed is recorded so, and is not skipped.
take_snapshot() {
    place=$1
    shift
    if [ -f "$base" ]; then set -- "$@" --base "$base"; fi
    if ask snapshot "$build" "$@" --junit "$report/junit.xml" --output "$place/next.json" \
        --label "$(git rev-parse HEAD 2>/dev/null)"; then
        mv "$place/next.json" "$place/snapshot.json"
    else
        rm -f "$place/snapshot.json"
        say "no snapshot was taken in $place"
        return 1
    fi
}

stage=${1:-} level=${DIFF2TEST_LEVEL:-functions} status=0
case $stage/$level in main/* | advise/* | skip/*) shift ;; *) usage ;; esac
case $level in
functions) flags=--functions ;;
files | artifacts) flags= ;;
*) say "DIFF2TEST_LEVEL is $level, and not functions, files or artifacts" && exit 64 ;;
esac
has_skip_files=$(ctest --help | grep -e --exclude-from-file) || true
read_options "$@"
set_paths
build_project "$build" $flags
choose_base
select_tests
if [ "$stage" = main ]; then record_tests; fi
if [ "$stage" = skip ]; then run_tests "$skip"; else run_tests '' && audit; fi
rm -f "$change/origin"
if [ "$stage" = main ]; then
    take_snapshot "$state" ${recording:+--recording "$recording"} || true
    cp "$report/junit.xml" "$state/junit.xml" || true
elif take_snapshot "$change"; then
    printf '%s\n' "${origin:-none}" >"$change/origin"
fi
exit "$status"
