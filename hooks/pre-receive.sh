#!/bin/sh
# The gate, on a git server: save as hooks/pre-receive in the bare repository, beside whose `config` goes an
# OpenSSH `allowed_signers` file. Anyone may push to the branch that Kiln syncs, unless the push would leave
# unsigned code there. Nothing that is pushed is run. These git settings are optional:
#   kilnfmt.branch      the branch that Kiln syncs; by default, the repository's own default
#   kilnfmt.signatures  how many different signers each item needs; by default 1
#   kilnfmt.program     the path of kilnfmt, if it is not on PATH
set -eu
export GIT_NO_REPLACE_OBJECTS=1 LC_ALL=C
bare=$(git rev-parse --absolute-git-dir)
branch=$(git config kilnfmt.branch || git symbolic-ref --short HEAD)
signatures=$(git config --default 1 kilnfmt.signatures)
program=$(git config --default kilnfmt kilnfmt.program)
# It is kept between pushes, so that a save writes only the files that it changed. It can be deleted.
copy=$bare/kilnfmt-gate
memory=$copy/.git/kilnfmt-memory
export KILNFMT_STATE_DIR="$memory/state" KILNFMT_CACHE_DIR="$memory/cache"

refuse() {
    echo "kilnfmt: $*" >&2
    exit 1
}

# Git points a hook at the bare repository, and at the push's objects, which it holds apart until we agree.
apart() (
    # shellcheck disable=SC2046
    unset $(git rev-parse --local-env-vars) GIT_QUARANTINE_PATH
    cd "$copy" && "$@"
)

# No revocation counts but those in the history of the commit that is judged. So the copy has no branch, and
# kilnfmt forgets what it saw in any commit that does not lead to this one.
check_out() {
    git merge-base --is-ancestor "$(cat "$copy/.git/HEAD" 2>/dev/null)" "$1" 2>/dev/null || rm -rf "$memory"
    mkdir -p "$copy/.git/info"
    apart git init -q --template= --object-format="$(git rev-parse --show-object-format)"
    printf '%s\n' "$bare/objects" "${GIT_QUARANTINE_PATH:-}" >"$copy/.git/objects/info/alternates"
    # The files must be those that Kiln's app would write, and it applies neither of these.
    echo '* -filter -working-tree-encoding' >"$copy/.git/info/attributes"
    echo "$1" >"$copy/.git/HEAD"
    apart git read-tree -u --reset HEAD
    apart git clean -qffdx
}

gate() {
    apart "$program" status --signers "$bare/allowed_signers" --signatures "$signatures" "$@"
}

# When a key expires or is removed, saves must go on. So a push passes if it leaves every item as it was.
changes_no_item() {
    case $after in *'"problems": ["'*) return 1 ;; *'"troubles": []'*) ;; *) return 1 ;; esac
    [ "$after" = "$before" ]
}

judge() {
    case $new in *[!0]*) ;; *) refuse "$branch cannot be deleted" ;; esac
    case $old in *[!0]*) ;; *) old= ;; esac
    [ -z "$old" ] || git merge-base --is-ancestor "$old" "$new" ||
        refuse "$branch cannot be rewritten, since its history holds the revocations"
    exec 9>"$copy.lock"
    flock 9
    check_out "$new"
    if after=$(gate --format json 2>/dev/null); then return; fi
    if [ -n "$old" ]; then
        check_out "$old"
        before=$(gate --format json 2>/dev/null) || true
        if changes_no_item; then return; fi
        check_out "$new"
    fi
    gate >&2 || true
    # Kiln's app rolls a refused save back, and sends it twice. This keeps the work, once.
    who=$(lower "$(git log -1 --format=%cn "$new")" | tr -cs a-z0-9 - | cut -c1-40)
    kept=unsigned/$who-$(git rev-parse --short=12 "$new^{tree}")
    apart git --git-dir="$bare" fetch -q --no-write-fetch-head --no-auto-gc "$copy" "+HEAD:refs/heads/$kept"
    refuse "$branch takes only signed code. The push is kept as the branch $kept, for a signer to merge."
}

lower() { printf '%s' "$1" | tr '[:upper:]' '[:lower:]'; }

while read -r old new ref; do
    if [ "$ref" = "refs/heads/$branch" ]; then
        judge </dev/null
    elif [ "$(lower "$ref")" = "$(lower "refs/heads/$branch")" ]; then
        refuse "macOS and Windows would take $ref for $branch"
    fi
done
