#!/bin/sh
# clients.sh CLIENT HOST... prints "hello" or "failed" for each host.
cd "$(dirname "$0")" || exit
client=$1
shift
case $client in
go) exec ./tests get "$@" ;;
musl) exec ./musl "$@" ;;
python) exec python3 client.py "$@" ;;
node | c-ares) exec node --no-warnings client.mjs "$client" "$@" ;;
java) exec java -XX:TieredStopAtLevel=1 -XX:-UsePerfData Client "$@" ;;
curl) for host; do curl -qsfg -w '\n' "http://$host:8080/" 2>/dev/null | grep hello || echo failed; done ;;
git)
	export GIT_SSH_COMMAND="ssh -F /dev/null -o BatchMode=yes -o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null"
	for host; do git ls-remote "ssh://git@$host:2222/r" 2>/dev/null | grep -o hello || echo failed; done
	;;
esac
