parent=
if [ -r "/proc/$PPID/cmdline" ]; then
    IFS= read -r parent <"/proc/$PPID/cmdline"
else
    parent=$(command -p ps -o args= -p "$PPID" 2>/dev/null)
fi
# post-index-change also fires for `git status` and `git add`, and passes 1 if files have changed. But a
# few commands pass 0 all the same, or change the files only after their last hook.
when=now
case $parent in *apply* | *read-tree* | *stash*) when=perhaps-later ;; esac
[ -d "${GIT_DIR:-.git}/rebase-apply" ] && when=perhaps-later
if [ @HOOK@ = post-index-change ] && [ "$1" != 1 ]; then
    case $parent in *checkout*) ;; *) [ $when = now ] && exit "$status" ;; esac
    when=perhaps
fi
@KILNFMT@ $when </dev/null
case $? in
0) ;;
126 | 127)
    echo "kilnfmt: UNAPPROVED CODE MAY HAVE ARRIVED UNSEEN: kilnfmt is gone from $python" >&2
    echo 'Install it, then run `kilnfmt install` and `kilnfmt status`.' >&2
    ;;
*) echo 'kilnfmt: UNAPPROVED CODE MAY HAVE ARRIVED UNSEEN: the alarm failed. Run `kilnfmt status`.' >&2 ;;
esac
