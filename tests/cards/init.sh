#!/bin/busybox sh
# The guest's only job. Each step prints its name, its output and its exit status.
/bin/busybox --install -s /bin
mkdir -p /proc /sys /real /dev /tmp /lib/firmware
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t sysfs sysfs /real
mount -t devtmpfs dev /dev
cd /test
export OCL_ICD_VENDORS=/test/libgatecl.so GATECL_REMOTE= GATECL_BOARD=board.toml GATECL_TIMEOUT=120
card=/real/bus/pci/devices/0000:01:00.0

step() {
    echo "== $1"
    shift
    "$@" 2>&1
    echo "exit $?"
}

# tests/cards/server.py has the letters.
echo "printf \$1 | dd of=$card/config bs=1 seek=128 conv=notrunc 2> /dev/null" > mode
mode() { sh /test/mode "$1"; }
count_writes() { mode c; sleep 1; mode c; }

scenes() {
    step "$1 workloads" ./host kernels.gclbin
    mode f
    step "$1 failing" ./host kernels.gclbin
    mode d
    step "$1 deaf" ./host kernels.gclbin
    mode n
    step "$1 killed" ./host kernels.gclbin 2
    count_writes
    step "$1 next" ./host kernels.gclbin
    count_writes
}

bind() {
    echo "$2" > "/sys/bus/pci/devices/0000:0$1:00.0/driver_override"
    echo "0000:0$1:00.0" > /sys/bus/pci/drivers_probe
}

for module in /modules/*; do
    insmod "$module"
done

if grep -q link.vfio board.toml; then
    bind 1 vfio-pci
    scenes pcie
    step "pcie doctor" ./gatecl doctor
    echo "== end"
    sleep 600
fi

# The real UIO driver serves the cards, under the names that a Kria's Linux gives. Debian's kernel has neither AMD's
# FPGA manager nor u-dma-buf, so plain files and pipes stand in for theirs.
bind 1 uio_pci_generic
bind 2 uio_pci_generic
mount -t tmpfs class /sys/class
mount -t tmpfs firmware /sys/firmware
manager=/sys/class/fpga_manager/fpga0 buffer=/sys/class/u-dma-buf/udmabuf0
mkdir -p $manager $buffer /sys/class/uio /sys/firmware/devicetree/base
printf 'xlnx,zynqmp-sk-kv260-rev2\0xlnx,zynqmp-sk-kv260\0xlnx,zynqmp\0' > /sys/firmware/devicetree/base/compatible
mkfifo $manager/firmware $manager/state
ln -s $card/resource2 /dev/udmabuf0
echo 1048576 > $buffer/size
echo 0x40000000 > $buffer/phys_addr
while cat $manager/firmware > /dev/null; do
    mode l
    echo operating > $manager/state
done &

# Shows the UIO device of this number, with this name for its second map.
node() {
    rm -rf /sys/class/uio/*
    mkdir /sys/class/uio/uio$1
    cp -r /real/class/uio/uio$1/maps /sys/class/uio/uio$1
    echo gatecl@a0000000 > /sys/class/uio/uio$1/name
    echo "$2" > /sys/class/uio/uio$1/maps/map1/name
    [ $1 = 1 ] || ln -s $card /sys/class/uio/uio$1/device
}

step "no overlay" env -u GATECL_BOARD ./gatecl devices
node 0 gatecl_shell
step "found" env -u GATECL_BOARD ./gatecl devices
scenes kria
step "foreign" ./host foreign.gclbin
node 0 other
scenes bare
node 1 other
step "no interrupt" ./host kernels.gclbin
echo "== end"
sleep 600
