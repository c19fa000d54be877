#!/bin/busybox sh
# The guest's first process. Its root is the host's, read-only, with a layer in memory on top.
set -e
/bin/busybox --install -s /bin
for module in /modules/*; do insmod "$module"; done
mount -t 9p -o trans=virtio,ro,cache=loose,msize=512000 host /host
mount -t tmpfs none /scratch
mkdir /scratch/upper /scratch/work
mount -t overlay -o lowerdir=/host,upperdir=/scratch/upper,workdir=/scratch/work none /new
for fs in proc:proc sysfs:sys devtmpfs:dev tmpfs:run; do mount -t "${fs%:*}" none "/new/${fs#*:}"; done
exec switch_root /new /bin/sh "$start"
