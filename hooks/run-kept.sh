# The hook that was here before lives on under its own name, in a folder beside this one. Links there
# to everything here let it find its neighbours as it always did.
here=$(CDPATH='' cd -P -- "${0%[/\\]*}" && pwd)
kept=$here.before-kilnfmt
for neighbour in "$here"/* "$here"/.[!.]*; do
    name=${neighbour##*/}
    case $name in @MANAGED@ | *.legacy | *.sample | .gitignore) continue ;; esac
    if [ -e "$neighbour" ] && [ ! -e "$kept/$name" ] && [ ! -h "$kept/$name" ]; then
        command -p ln -s "../${here##*/}/$name" "$kept/$name" 2>/dev/null
    fi
done
if [ -x "$kept/@HOOK@" ]; then
    "$kept/@HOOK@" "$@" || status=$?
fi
