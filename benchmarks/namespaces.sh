#!/bin/sh
# Runs a command on two MPI ranks that share nothing but files and a virtual Ethernet cable.
# Each rank gets a network namespace of its own. Needs Linux, iproute2 and MPICH, but not root.
#
#     sh benchmarks/namespaces.sh bayesrestore poisson counts.tif --solver block-spa
set -eu
here=10.213.0.1 there=10.213.0.2

if [ -z "${FAR_PROCESS+set}" ]; then
    FAR_PROCESS='' exec unshare --map-root-user --net sh "$0" "$@"
fi

unshare --net sleep infinity &
export FAR_PROCESS=$!
launcher=$(mktemp)
trap 'kill $FAR_PROCESS; rm "$launcher"' EXIT
while [ "$(readlink /proc/$FAR_PROCESS/ns/net)" = "$(readlink /proc/$$/ns/net)" ]; do sleep 0.1; done

ip link add cable type veth peer name cable netns $FAR_PROCESS
ip address add $here/24 dev cable
ip link set cable up
ip link set lo up
nsenter -t $FAR_PROCESS -n sh -c \
    "ip address add $there/24 dev cable && ip link set cable up && ip link set lo up"

until ip link show cable | grep -q "state UP"; do sleep 0.1; done
sleep 1  # for the far end to notice

# Stands in for rsh: the host's address says which namespace to enter.
cat >"$launcher" <<END
#!/bin/sh
host=\$1; shift
if [ "\$host" = $there ]; then exec nsenter -t $FAR_PROCESS -n sh -c "\$*"; fi
exec sh -c "\$*"
END
chmod +x "$launcher"

MPIR_CVAR_NOLOCAL=1 MPIR_CVAR_CH4_NETMOD=ofi FI_PROVIDER=tcp FI_TCP_IFACE=cable \
    mpiexec -launcher rsh -launcher-exec "$launcher" -localhost $here -hosts $here,$there -n 2 "$@"
awk '$1 == "cable:" { print "bytes over the cable:", $2 + $10 }' /proc/net/dev
