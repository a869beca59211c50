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

# One user is connected while the others try, and then goes on.
share() {
    printf 'format = 1\nsocket = "/%s.sock"\ngroup = "lab"\n' "$1" > daemon.toml
    ./gatecld --config daemon.toml &
    daemon=$!
    until [ -S "/$1.sock" ] && [ "$(stat -c %a "/$1.sock")" = 660 ]; do sleep 0.1; done
    client="cd /test; env -u GATECL_BOARD GATECL_REMOTE=unix:/$1.sock ./host"
    mkfifo "$1.pipe"
    su user -c "$client $1.pipe" &
    exec 3> "$1.pipe"
    for name in stranger colleague; do
        su $name -c "$client $1-xor.gclbin" 3>&-
    done
    cat "$1-xor.gclbin" >&3
    exec 3>&-
    wait $!
    while GATECL_REMOTE=unix:/$1.sock ./gatecl status --json | grep -q process; do sleep 0.1; done
    su colleague -c "$client $1-xor.gclbin"
    kill $daemon
    wait $daemon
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
printf '%s::/:/bin/sh\n' user:x:1000:1000 colleague:x:1001:1001 stranger:x:1002:1002 > /etc/passwd
printf '%s\n' user:x:1000: colleague:x:1001: stranger:x:1002: lab:x:2000:user,colleague > /etc/group
step "plain user" su user -c "/test/gatecl doctor --board /test/vfio.toml"

for kind in vfio uio; do
    export GATECL_BOARD=$kind.toml
    step "$kind contract" ./gatecl-rig contract $kind.toml $kind-add.gclbin $kind-xor.gclbin
    step "$kind two designs" ./host $kind-xor.gclbin $kind-add.gclbin $kind-xor.gclbin
    [ $kind = uio ] || step "$kind stray" ./host $kind-unchecked.bin $kind-add.gclbin
    step "$kind by command" env GATECL_BOARD=$kind-command.toml ./host $kind-add.gclbin $kind-xor.gclbin
    step "$kind preloaded" env GATECL_BOARD=$kind-preloaded.toml ./host $kind-xor.gclbin $kind-add.gclbin $kind-xor.gclbin
    step "$kind users" share $kind
done
step "by header" ./by_header

# Debian's kernel has neither AMD's FPGA manager nor u-dma-buf, so plain files and pipes stand in for theirs.
mkdir -p /real /lib/firmware
mount -t sysfs sysfs /real
mount -t tmpfs class /sys/class
ln -s /real/class/uio /sys/class/uio
manager=/sys/class/fpga_manager/fpga0 buffer=/sys/class/u-dma-buf/udmabuf0
mkdir -p $manager $buffer
mkfifo $manager/firmware $manager/state
ln -s /real/bus/pci/devices/0000:02:00.0/resource1 /dev/udmabuf0
echo 1048576 > $buffer/size
echo 0x0 > $buffer/phys_addr
while name=$(cat $manager/firmware); do
    ./load /sys/bus/pci/devices/0000:02:00.0/resource0 "/lib/firmware/$name" && state=operating || state="write error"
    echo "$state" > $manager/state
done &
step "soc" env GATECL_BOARD=soc.toml ./host uio-add.gclbin uio-unknown.bin uio-xor.gclbin
step "soc files" grep -r . $manager/flags $buffer/sync_* /lib/firmware

step "test file" ./gatecl test tests.toml --board vfio.toml --binary filters.gclbin --binary reference.bin

# As on ARM, where the SMMU keeps some of the lowest addresses for MSIs.
echo "0x0000000000001000 0x00000000001fffff msi" > reserved
mount -o bind reserved /sys/bus/pci/devices/0000:01:00.0/iommu_group/reserved_regions
step "reserved" env GATECL_BOARD=vfio.toml ./host vfio-unchecked.bin

for kind in vfio uio; do
    step "$kind death" env GATECL_BOARD=$kind.toml ./host $kind-fatal.gclbin
done
echo "== end"
sleep 600
