# Runs a server on the far side of ssh, or in a container, for as long as its launcher is heard on stdin.
# The launcher sets: command, id, mark, port, grace and silence. Only POSIX sh, coreutils, grep and /proc are needed.

say() { printf '%s\n' "$mark$1"; }

listeners() {
    grep -hsE "^ *[0-9]+: [0-9A-F]+:$(printf %04X "$port") [0-9A-F:]+ 0A " /proc/net/tcp /proc/net/tcp6
}

# The server's session, and whatever left it but kept the environment. A zombie is in neither.
members() {
    {
        grep -lsE "^$server .*\) [^Z] |\) [^Z] [0-9]+ [0-9]+ $server " /proc/[0-9]*/stat
        grep -lsF "METAX_LAUNCH_ID=$id" /proc/[0-9]*/environ
    } | cut -d/ -f3 | sort -u
}

holds_port() {
    open=$(for pid in $(members); do ls -l "/proc/$pid/fd" 2>/dev/null; done)
    listeners | while read -r _ _ _ _ _ _ _ _ _ inode _; do
        case $open in *"socket:[$inode]"*) ;; *) exit 1 ;; esac
    done
}

if ! grep -q . /proc/self/stat; then
    echo "metax-bench needs Linux and grep here, to be sure of stopping the server."
    exit 126
fi
if [ -n "$(listeners)" ]; then
    say busy
    exit 98
fi

quiet=0 over=
trap 'quiet=0' USR1
trap 'over=1' TERM HUP INT PIPE
METAX_LAUNCH_ID=$id $(command -v setsid) sh -c "$command" </dev/null 2>&1 &
server=$!
exec 3<&0
(
    while read -r word <&3; do
        kill -USR1 $$
        if [ "$word" = whose ]; then
            if holds_port; then say "port ours"; else say "port other"; fi
        fi
    done
    kill -TERM $$
) &
reader=$!
say started

while [ -z "$over" ] && [ "$quiet" -lt "$silence" ] && kill -0 "$server" 2>/dev/null; do
    sleep 1 >/dev/null 2>&1 &
    if wait $!; then quiet=$((quiet + 1)); else kill $! 2>/dev/null; fi
done 2>/dev/null

# Nothing is printed from here on: on a dead connection, that could block for ever.
exec >/dev/null 2>&1
trap '' USR1 TERM HUP INT PIPE
kill "$reader"
kill -TERM $(members)
tenths=$((grace * 10))
while [ -n "$(members)" ]; do
    [ $((tenths -= 1)) -ge 0 ] || kill -KILL $(members)
    sleep 0.1
done
wait "$server"
