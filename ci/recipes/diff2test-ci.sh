#!/bin/sh
# Build and test a CMake project with diff2test, on any CI system or none. Copy this file and
# diff2test.py into the project, and run it from the top CMake source directory:
#
#   diff2test-ci.sh main   [CMAKE_OPTION...]   on main: run every test, then record a snapshot
#   diff2test-ci.sh advise [CMAKE_OPTION...]   on a change: run every test, audit the selection
#   diff2test-ci.sh skip   [CMAKE_OPTION...]   on a change: skip the tests that it cannot affect
#
# Give every stage the same CMake options. The exit status is that of the build or the tests.
# When diff2test, git or the snapshot fails, every test runs.
#
#   DIFF2TEST         the tool                            default: diff2test.py
#   DIFF2TEST_BUILD   the build directory                 default: build
#   DIFF2TEST_STATE   what main hands to the other stages default: BUILD/diff2test-state
#
# Keep the state in the build directory or outside the checkout. Without a network, point it at a
# directory that outlives the job, or carry a copy over. Reports go to BUILD/diff2test-report, and
# `diff2test.py history STATE/ledger.jsonl` totals the audits.
#
# Needs git, Python 3.9 and CMake 3.21. The only network use is one `git fetch` from origin, when
# the snapshot's commit is not in the clone.
set -eu

say() {
    printf 'diff2test-ci: %s\n' "$*" >&2
}

diff2test() {
    python3 "${DIFF2TEST:-diff2test.py}" "$@"
}

set_paths() {
    build=${DIFF2TEST_BUILD:-build}
    mkdir -p "$build"
    build=$(CDPATH='' cd -- "$build" && pwd) # ctest reads a relative path from its own directory
    state=${DIFF2TEST_STATE:-$build/diff2test-state}
    snapshot=$state/snapshot.json
    baseline=$state/junit.xml
    ledger=$state/ledger.jsonl
    report=$build/diff2test-report
    rm -rf "$report"
    mkdir -p "$state" "$report"
}

build_project() {
    diff2test prepare "$build" || say "diff2test prepare failed"
    cmake -S . -B "$build" "$@"
    cmake --build "$build"
    # Never filter this list: diff2test needs all of it.
    ctest --test-dir "$build" --show-only=json-v1 >"$build/ctest-info.json" ||
        rm -f "$build/ctest-info.json"
}

# Write the paths that differ from the snapshot's commit, or fail and leave no list. Two trees are
# compared, so a shallow clone needs that one commit and no merge base.
list_changes() {
    if [ ! -f "$snapshot" ]; then
        say "there is no snapshot at $snapshot"
        return 1
    fi
    commit=$(sed -n '2s/^ *"label": "\([0-9a-f]\{40,64\}\)",$/\1/p' "$snapshot")
    if [ -z "$commit" ]; then
        say "the snapshot's label is not a commit id"
        return 1
    fi
    if ! git cat-file -e "$commit^{commit}" 2>/dev/null; then
        depth= # a full clone must not become shallow
        if [ "$(git rev-parse --is-shallow-repository)" = true ]; then depth=--depth=1; fi
        GIT_TERMINAL_PROMPT=0 git fetch --quiet --no-tags ${depth:+"$depth"} origin "$commit" ||
            say "cannot fetch $commit"
    fi
    if ! git -c diff.relative=false diff --name-only --no-renames --ignore-submodules=none -z \
        "$commit" -- >"$report/changes"; then
        rm -f "$report/changes"
        say "git diff failed"
        return 1
    fi
}

# analyze FORMAT FILE: succeeds only when the evidence justifies a selection.
analyze() {
    set -- --format "$1" --output "$report/$2"
    if [ -s "$ledger" ]; then set -- "$@" --history "$ledger"; fi
    # An empty list is no failure here, because a failed git diff leaves no list at all.
    diff2test analyze . --build "$build" --base "$snapshot" \
        --changed-files "$report/changes" --allow-empty "$@"
}

# Write the reports, and set $skipped to a regular expression, empty if nothing can be skipped.
select_tests() {
    skipped=
    started=$(date +%s)
    if list_changes && analyze exclude-regex skipped.regex; then
        skipped=$(cat "$report/skipped.regex")
    else
        say "every test is selected"
    fi
    overhead=$(($(date +%s) - started))
    analyze json selection.json 2>/dev/null || true
    analyze markdown summary.md 2>/dev/null || true
}

run_tests() {
    ctest --test-dir "$build" --output-on-failure --output-junit "$report/junit.xml" "$@" ||
        status=$?
}

# The audit never decides the job: an escape is a failing test, which has failed it already.
audit() {
    set -- --selection "$report/selection.json" --junit "$report/junit.xml"
    if [ -f "$baseline" ]; then set -- "$@" --baseline "$baseline"; fi
    diff2test audit "$@" --overhead "$overhead" --ledger "$ledger" >"$report/audit.txt" ||
        say "the audit found an escape, or could not be made"
    cat "$report/audit.txt"
}

# The tests that fail here are recorded, and are not skipped until main is mended.
record_snapshot() {
    rm -f "$snapshot" "$baseline"
    if commit=$(git rev-parse HEAD) &&
        diff2test snapshot . --build "$build" --label "$commit" --junit "$report/junit.xml" \
            --output "$snapshot"; then
        cp "$report/junit.xml" "$baseline"
    else
        say "no snapshot was recorded, so changes will run every test"
    fi
}

stage=${1:-}
case $stage in
main | advise | skip) shift ;;
*)
    say "usage: $0 main|advise|skip [CMAKE_OPTION...]"
    exit 64
    ;;
esac

status=0
set_paths
build_project "$@"
case $stage in
main)
    # Main runs everything anyway, so it audits too, and the ledger grows while changes skip.
    if [ -f "$snapshot" ]; then select_tests; fi
    run_tests --no-tests=error
    if [ -f "$snapshot" ]; then audit; fi
    record_snapshot
    ;;
advise)
    select_tests
    run_tests --no-tests=error
    audit
    ;;
skip)
    select_tests
    if [ -n "$skipped" ]; then
        run_tests --no-tests=ignore -E "$skipped"
    else
        run_tests --no-tests=error
    fi
    ;;
esac
exit "$status"
