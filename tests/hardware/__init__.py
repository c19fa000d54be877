"""A virtual machine with emulated disks, for what a loop device cannot show."""
