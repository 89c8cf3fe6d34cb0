# Run the hook that git would run if kilnfmt had not set core.hooksPath. It is looked up each time,
# so that the setting can still be changed.
folder=
while IFS= read -r value; do
    case $value in '' | */kilnfmt/hooks | */kilnfmt/../hooks) ;; *) folder=$value ;; esac
done <<SETTINGS
$(git config --path --get-all core.hooksPath)
SETTINGS
earlier=${folder:-$(git rev-parse --git-common-dir)/hooks}/@HOOK@
if [ -x "$earlier" ] && ! [ "$earlier" -ef "$0" ]; then
    "$earlier" "$@" || status=$?
fi
