# Another program may have replaced a hook, or named another hook folder. If so, kilnfmt takes up its
# place beside it again. Status 3 says that hooks were rewritten, perhaps this one.
stamp=${0%[/\\]*}/@COMMON@/kilnfmt/installed.json
for changed in "${0%[/\\]*}/@COMMON@/config" "${0%[/\\]*}" "${0%[/\\]*}"/* @WATCHED@; do
    if [ "$changed" -nt "$stamp" ] && [ -e "$stamp" ]; then
        @KILNFMT@ mend </dev/null
        [ $? = 3 ] && [ "$status$has_begun" = 0 ] && exec /bin/sh "$0" "$@"
        break
    fi
done
has_begun=1
