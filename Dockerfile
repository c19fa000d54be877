# Two images: `manager` (the default) and `smb` (--target smb).
# BASE is any Debian-like image whose python3 is 3.11 or later.
# The source comes last in both, so that a change to it rebuilds one small layer.
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS interpreter
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends ca-certificates python3 \
    && apt-get clean && rm -rf /var/lib/apt/lists/* \
    && python3 -m venv --without-pip /opt/volumectl

# pip and setuptools stay in this stage and the two after it.
FROM interpreter AS tools
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends python3-pip-whl \
    && PYTHONPATH="$(echo /usr/share/python-wheels/pip-*.whl)" python3 -m pip install \
        --no-cache-dir --target /tools pip setuptools

# The dependencies' layer follows this list, not every edit of setup.cfg.
FROM tools AS requirements
COPY setup.cfg /
RUN python3 -c 'import configparser; c = configparser.ConfigParser(); c.read("/setup.cfg"); \
print(c["options"]["install_requires"])' > /requirements.txt

FROM tools AS package
COPY . /source
RUN PYTHONPATH=/tools /opt/volumectl/bin/python -m pip install --no-cache-dir --no-warn-script-location \
    --no-index --no-deps --no-build-isolation --root /package /source

FROM interpreter AS dependencies
COPY --from=requirements /requirements.txt /opt/volumectl/
RUN --mount=type=bind,from=tools,source=/tools,target=/tools \
    /opt/volumectl/bin/python /tools/pip install --no-cache-dir --no-warn-script-location \
        --requirement /opt/volumectl/requirements.txt
ENV PATH=/opt/volumectl/bin:/usr/sbin:/usr/bin:/sbin:/bin PYTHONUNBUFFERED=1 LANG=C.UTF-8

FROM dependencies AS smb
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends \
        libnss-winbind libnss-wrapper libseccomp2 samba samba-vfs-modules tzdata winbind \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
# It starts as root, to act as the owner of each share. The pod drops every capability but three.
EXPOSE 445
ENTRYPOINT ["python", "-m", "volumectl.controllers.smb._server"]
COPY --from=package /package /

# The disk agent runs this image too, and reads disks with lsblk, wipefs and smartctl.
FROM dependencies AS manager
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install --yes --no-install-recommends smartmontools util-linux \
    && apt-get clean && rm -rf /var/lib/apt/lists/*
# A number, so that kubelet can verify runAsNonRoot.
USER 65532:65532
ENTRYPOINT ["volumectl"]
CMD ["manager"]
COPY --from=package /package /
