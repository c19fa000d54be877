#!/bin/sh
# Provisions the domain CORP.TEST and runs its controller at $1, in mount and process namespaces of its own.
set -eu
address=$1
for folder in /run /var/lib /var/log /var/cache/samba /etc/samba; do mount -t tmpfs -o mode=755 none $folder; done
mkdir -p /run/samba /var/lib/samba/private /var/log/samba
hostname dc1
samba-tool domain provision --realm=CORP.TEST --domain=OFFICE --adminpass=Pass-word1 --host-ip="$address" \
    --option="interfaces=$address" --option="bind interfaces only=yes" --option="dns forwarder=" \
    --option="server services=s3fs rpc ldap cldap kdc winbindd dns" --option="tls enabled=no"
# One process, since each run of samba-tool takes a second to start.
/usr/bin/python3 - <<'PYTHON'
from samba.auth import system_session
from samba.dsdb import GTYPE_DISTRIBUTION_GLOBAL_GROUP
from samba.param import LoadParm
from samba.samdb import SamDB

settings = LoadParm()
settings.load_default()
directory = SamDB(session_info=system_session(), lp=settings)
for name in ("writer", "reader", "outsider"):
    directory.newuser(name, "Pass-word2")
for group, members in {"Sales & Co (EU)": ["writer", "reader"], "interns": ["reader"]}.items():
    directory.newgroup(group)
    directory.add_remove_group_members(group, members)
directory.newgroup("newsletter", grouptype=GTYPE_DISTRIBUTION_GLOBAL_GROUP)
directory.add_remove_group_members("newsletter", ["reader"])
PYTHON
exec samba --interactive --model=single
