#!/bin/busybox sh
# The guest's only job. Each step prints its name, its output and its exit status.
/bin/busybox --install -s /bin
mkdir -p /proc /sys /dev /tmp /etc
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
cd /test
export OCL_ICD_VENDORS=/test/libgatecl.so GATECL_REMOTE=

step() {
    echo "== $1"
    shift
    "$@" 2>&1
    echo "exit $?"
}

bind() {
    echo "$2" > "/sys/bus/pci/devices/$1/driver_override"
    echo "$1" > /sys/bus/pci/drivers_probe
}

for module in /modules/*; do
    insmod "$module"
done
bind 0000:02:00.0 uio_pci_generic
bind 0000:01:00.0 uio_pci_generic
step "other driver" ./gatecl doctor --board vfio.toml
step "refused" env GATECL_BOARD=vfio.toml ./gatecl devices
# The doctor's own prescription binds the card. Here everything runs as root, and is loaded already.
./gatecl doctor --board vfio.toml 2>&1 | grep driver_override | sed 's/sudo //g; s/modprobe vfio-pci/true/' | sh > /dev/null
step "mended" ./gatecl doctor --board vfio.toml
step "found" ./gatecl devices
echo "user:x:1000:1000::/:/bin/sh" > /etc/passwd
echo "user:x:1000:" > /etc/group
step "plain user" su user -c "/test/gatecl doctor --board /test/vfio.toml"

for kind in vfio uio; do
    export GATECL_BOARD=$kind.toml
    step "$kind contract" ./gatecl-rig contract $kind.toml $kind-add.gclbin $kind-xor.gclbin
    step "$kind two designs" ./host $kind-xor.gclbin $kind-add.gclbin $kind-xor.gclbin
    [ $kind = uio ] || step "$kind stray" ./host $kind-unchecked.bin $kind-add.gclbin
    step "$kind death" ./host $kind-fatal.gclbin
done
echo "== end"
sleep 600
