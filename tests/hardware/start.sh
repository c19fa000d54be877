# Starts udev and the drivers in the guest, and then runs each line that the host sends.
set -e
export PATH="$image/root/bin:$image/root/sbin:/usr/sbin:/usr/bin" PYTHONDONTWRITEBYTECODE=1
rm -rf /lib/modules /lib/udev
ln -s "$image/root/lib/modules" /lib/modules
mkdir -p /lib/udev/rules.d
ln -s "$image"/root/lib/udev/*_id /lib/udev/
ln -s "$image/root/lib/udev/rules.d/60-persistent-storage.rules" /lib/udev/rules.d/
modprobe --all virtio_console virtio_net
busybox ip link set lo up
busybox ip address add 10.0.2.15/24 dev eth0
busybox ip link set eth0 up
modprobe --all sd_mod sr_mod virtio_blk virtio_scsi ahci nvme xhci_pci usb_storage
# After the drivers, and then for disks only: every event costs a fork.
ln -s "$image/root/bin/udevadm" /run/udevd
SYSTEMD_LOG_LEVEL=err /run/udevd --daemon --resolve-names=never --event-timeout=1800
udevadm trigger --action=add --subsystem-match=block

until [ -e /dev/vport*p1 ]; do sleep 1; done
exec 3<>"$(echo /dev/vport*p1)"
while read -r line <&3; do
    status=0
    sh -ec "$line" </dev/null >&3 2>&3 3>&- || status=$?
    printf '\0%s\n' "$status" >&3
done
